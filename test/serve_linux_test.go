package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
	"github.com/skink-profiler/skink/test/testenv/profilercli"
)

// serveSymbols returns a server's URL, and a function that fails the test unless the signal ends it cleanly.
func serveSymbols(t *testing.T, dir string, signal os.Signal) (url string, stop func()) {
	t.Helper()
	c := harness.New(t, "serve", "--symbol-dir", dir, "-P", "0")
	url = c.LaunchUntil("")
	if !regexp.MustCompile(`^http://127\.0\.0\.1:\d+$`).MatchString(url) {
		t.Fatalf("the first line is %q", url)
	}
	return url, func() {
		if err := c.Process.Signal(signal); err != nil {
			t.Error(err)
		}
		c.Exits(0)
	}
}

// callServer posts a request, changed by adjust if that is set, and returns the reply's text.
func callServer(t *testing.T, url string, request, reply any, adjust func(*http.Request)) string {
	t.Helper()
	body, _ := json.Marshal(request)
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
	if adjust != nil {
		adjust(r)
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err == nil {
		err = json.Unmarshal(body, reply)
	}
	if err != nil {
		t.Fatalf("%v in %.1000s", err, body)
	}
	return string(body)
}

type servedPlace struct {
	Function, File string
	Line           uint32
}

type servedResults struct {
	Results []struct {
		Stacks [][]struct {
			servedPlace
			Frame          int
			Module         string
			ModuleOffset   string `json:"module_offset"`
			FunctionOffset string `json:"function_offset"`
			FunctionSize   string `json:"function_size"`
			Inlines        []servedPlace
		}
		Found  map[string]bool                       `json:"found_modules"`
		Errors map[string][]struct{ Message string } `json:"module_errors"`
	}
}

// textHashID follows Breakpad's rule for a file with no build ID, on what objcopy takes for .text.
func textHashID(t *testing.T, binary string) string {
	path := filepath.Join(testenv.TempDir(t), "text")
	testenv.Output(t, "objcopy", "-O", "binary", "-j", ".text", binary, path)
	text := harness.ReadFile(t, path)
	var h [16]byte
	for i, b := range text[:min(len(text), 4096)] {
		h[i%16] ^= b
	}
	return fmt.Sprintf("%X%X0", []byte{h[3], h[2], h[1], h[0], h[5], h[4], h[7], h[6]}, h[8:])
}

func functionBounds(t *testing.T, binary, name string) (start, size addr.File) {
	row := regexp.MustCompile(`(?m)^\w+ \w+ [Tt] ` + name + `$`).FindString(testenv.Output(t, "nm", "-S", binary))
	if _, err := fmt.Sscanf(row, "%x %x", &start, &size); err != nil {
		t.Fatalf("nm's %s: %v", name, err)
	}
	return start, size
}

func TestServeFindsAMoldBinaryWithNoBuildID(t *testing.T) {
	t.Parallel()
	binary := harness.Program(t, "split", append(testenv.Linker(t, "mold"), "-no-pie", "-Wl,--build-id=none")...)
	file, id := oracle.Open(t, binary), textHashID(t, binary)
	wrongID := id[:32] + "1"
	url, stop := serveSymbols(t, filepath.Dir(binary), syscall.SIGTERM)
	defer stop()
	start, size := functionBounds(t, binary, "host")
	var addresses []addr.File
	for _, name := range []string{"host", "large", "main"} {
		for from, left := functionBounds(t, binary, name); left > 0; from, left = from+1, left-1 {
			addresses = append(addresses, from)
		}
	}
	var stack [][2]addr.File
	for _, a := range addresses {
		stack = append(stack, [2]addr.File{1, a - file.Base})
	}
	job := func(id string) any {
		return map[string]any{"memoryMap": [][]string{{"unused", id}, {"split", id}}, "stacks": []any{stack, []any{}}}
	}

	var reply servedResults
	text := callServer(t, url+"/symbolicate/v5", map[string]any{"jobs": []any{job(id), job(wrongID)}}, &reply, nil)
	if len(reply.Results) != 2 || strings.Contains(text, "null") || len(reply.Results[0].Stacks) != 2 {
		t.Fatalf("the reply is %.1000s", text)
	}
	right, wrong := reply.Results[0], reply.Results[1]
	if !right.Found["split/"+id] || len(right.Found) != 1 || right.Errors != nil {
		t.Errorf("by its ID: %v, %v", right.Found, right.Errors)
	}
	if found, listed := wrong.Found["split/"+wrongID]; found || !listed || !strings.Contains(fmt.Sprint(wrong.Errors), "another build") {
		t.Errorf("by a wrong ID: %v, %v", wrong.Found, wrong.Errors)
	}
	for i, a := range addresses {
		f := right.Stacks[0][i]
		if f.Frame != i || f.Module != "split" || f.ModuleOffset != (a-file.Base).String() || wrong.Stacks[0][i].Function != "" ||
			a-start < size && (f.FunctionOffset != (a-start).String() || f.FunctionSize != size.String()) {
			t.Fatalf("%v is %+v, and by a wrong ID %+v", a, f, wrong.Stacks[0][i])
		}
	}
	oracle.Compare(t, oracle.Ask(t, binary, addresses), func(a addr.File) (chain []oracle.Frame) {
		f := right.Stacks[0][slices.Index(addresses, a)]
		for _, p := range append(f.Inlines, f.servedPlace) {
			chain = append(chain, oracle.Frame{Name: p.Function, File: p.File, Line: p.Line})
		}
		return chain
	}, func(ours, llvm string, _ bool) bool { return ours == llvm })

	at := (start - file.Base).String()
	request := map[string]any{
		"debugName": "split", "debugId": id, "codeId": nil, "startAddress": at, "size": "0x1", "continueUntilFunctionEnd": true,
		"moduleOffset": at, "file": harness.Source("split.c"),
	}
	var source struct{ Source string }
	if text := callServer(t, url+"/source/v1", request, &source, nil); source.Source != string(harness.ReadFile(t, harness.Source("split.c"))) {
		t.Errorf("the source is %s", text)
	}
	var asm struct {
		StartAddress, Size string
		Syntax             []string
		Instructions       [][2]any
	}
	text = callServer(t, url+"/asm/v1", request, &asm, nil)
	var offsets, want []string
	for _, row := range asm.Instructions {
		offsets = append(offsets, fmt.Sprintf("%x:", uint64(start)+uint64(row[0].(float64))))
	}
	for line := range strings.Lines(testenv.Output(t, "objdump", "--disassemble=host", "--no-show-raw-insn", binary)) {
		if address, _, ok := strings.Cut(line, ":\t"); ok {
			want = append(want, strings.TrimSpace(address)+":")
		}
	}
	small, _ := functionBounds(t, binary, "small")
	if !slices.Equal(offsets, want) || asm.StartAddress != at || asm.Size != size.String() || len(asm.Syntax) != 1 ||
		!strings.Contains(text, fmt.Sprintf(" %v <small>", small-file.Base)) {
		t.Errorf("objdump has instructions at %v, and the server says %s", want, text)
	}
}

func TestServeTurnsStrangersAway(t *testing.T) {
	t.Parallel()
	url, stop := serveSymbols(t, testenv.TempDir(t), os.Interrupt)
	defer stop()
	for want, adjust := range map[string]func(*http.Request){
		"Host header":  func(r *http.Request) { r.Host = "other.test" },
		"may not call": func(r *http.Request) { r.Header.Set("Origin", "https://other.test") },
		`"results":[]`: func(r *http.Request) { r.Header.Set("Origin", "https://profiler.firefox.com") },
	} {
		if text := callServer(t, url+"/symbolicate/v5", map[string]any{"jobs": []any{}}, new(any), adjust); !strings.Contains(text, want) {
			t.Errorf("the reply is %s, want %s in it", text, want)
		}
	}
	harness.New(t, "serve", "-P", url[strings.LastIndex(url, ":")+1:]).Exits(1, "in use", "-P 0")
	harness.New(t, "serve", "-P", "70000").Exits(2, "--port")
}

// A raw profile of one sample, whose frames are only addresses in a library at 0x10000000.
const unsymbolicatedProfile = `{
"meta": {"version": 34, "interval": 1, "startTime": 1, "shutdownTime": null, "processType": 0, "product": "split", "stackwalk": 1,
  "markerSchema": [], "categories": [{"name": "Other", "color": "grey", "subcategories": ["Other"]}]},
"libs": [{"start": 268435456, "end": 269484032, "offset": 0, "name": "split", "path": "/gone/split",
  "debugName": "split", "debugPath": "/gone/split", "breakpadId": %q, "arch": ""}],
"processes": [], "pausedRanges": [], "sources": {"schema": {"id": 0, "filename": 1}, "data": []},
"threads": [{"name": "GeckoMain", "processType": "default", "pid": 1, "tid": 1, "registerTime": 0, "unregisterTime": null,
  "stringTable": ["%v", "%v"],
  "frameTable": {"schema": {"location": 0, "relevantForJS": 1, "innerWindowID": 2, "implementation": 3, "line": 4, "column": 5,
    "category": 6, "subcategory": 7}, "data": [[0, false], [1, false]]},
  "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0], [0, 1]]},
  "samples": {"schema": {"stack": 0, "time": 1, "eventDelay": 2}, "data": [[1, 1, 0]]},
  "markers": {"schema": {"name": 0, "startTime": 1, "endTime": 2, "phase": 3, "category": 4, "data": 5}, "data": []}}]}`

func TestFirefoxProfilerSymbolicatesAgainstServe(t *testing.T) {
	t.Parallel()
	binary := harness.Program(t, "split", "-fPIE", "-pie", "-Wl,--build-id=0x00112233445566778899aabbccddeeff01234567")
	var inHost []addr.File
	for from, left := functionBounds(t, binary, "host"); left > 0; from, left = from+1, left-1 {
		inHost = append(inHost, from)
	}
	inSpin := slices.IndexFunc(oracle.Ask(t, binary, inHost), func(a oracle.Answer) bool { return a.Frames[0].Name == "spin" })
	main, _ := functionBounds(t, binary, "main")
	const base = 0x10000000
	profile := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "raw.json"),
		fmt.Appendf(nil, unsymbolicatedProfile, "33221100554477668899AABBCCDDEEFF0", base+main+2, base+inHost[inSpin]))

	var path []string
	node := profilercli.CallTree(t, profile, 0, harness.Skink(), "serve", "--symbol-dir", filepath.Dir(binary))
	for ; len(node.Children) > 0; node = node.Children[0] {
		path = append(path, node.Children[0].Name)
	}
	if want := []string{"main", "host", "inlined", "spin"}; !slices.Equal(path, want) {
		t.Errorf("the loader's stack is %q, want %q", path, want)
	}
}
