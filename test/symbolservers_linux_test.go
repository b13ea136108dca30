package test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

const shippedStack = "main;labelled;phase;outer;inner"

// shipped is a stripped program, whose debug file and Breakpad store lie in folders of their own.
type shipped struct {
	program, source, debugDir, debugFile, store, main string
	id                                                object.ID
}

func ship(t *testing.T) shipped {
	s := shipped{debugDir: testenv.TempDir(t), store: testenv.TempDir(t), source: filepath.Join(testenv.TempDir(t), "c++ shipped.c")}
	harness.WriteFile(t, s.source, harness.ReadFile(t, harness.Source("shipped.c")))
	s.program = testenv.Compile(t, "shipped", "gcc", "-O2", "-g", "-Wl,--build-id", "-I", filepath.Dir(harness.Source("shipped.c")), s.source)
	s.debugFile = filepath.Join(s.debugDir, "shipped.debug")
	file, err := object.Open(s.program)
	if err != nil {
		t.Fatal(err)
	}
	s.id = file.ID()
	file.Close()
	for line := range strings.Lines(testenv.Output(t, "nm", s.program)) {
		if address, ok := strings.CutSuffix(line, " T main\n"); ok {
			s.main = address
		}
	}
	folder := filepath.Join(s.store, "shipped", s.id.Debug)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, filepath.Join(folder, "shipped.sym"), []byte(harness.Output(t, "dump-syms", s.program)))
	testenv.Output(t, "objcopy", "--only-keep-debug", s.program, s.debugFile)
	testenv.Output(t, "strip", s.program)
	return s
}

func loopbackServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func withVariables(c *harness.Command, variables ...string) *harness.Command {
	c.Env = append(c.Env, variables...)
	return c
}

// debuginfod listens on every interface, so it gets a network of its own.
func TestElfutilsDebuginfod(t *testing.T) {
	daemon, find, ip := testenv.Tool(t, "debuginfod"), testenv.Tool(t, "debuginfod-find"), testenv.Tool(t, "ip")
	if out, err := exec.Command(testenv.Tool(t, "unshare"), "-rn", "true").CombinedOutput(); err != nil {
		testenv.Missing(t, "no private network namespace: %v: %s", err, out)
	}
	s := ship(t)
	const script = `
		"$1" link set lo up
		"$2" -d :memory: -p 8002 -c 1 -C 2 -F "$5" 2>log &
		trap "kill -9 $!" EXIT
		export DEBUGINFOD_URLS=http://127.0.0.1:8002
		for i in $(seq 600); do
			DEBUGINFOD_CACHE_PATH=probe$i "$3" debuginfo "$7" >/dev/null 2>&1 && break
			sleep 0.1
		done
		"$4" record -s "$6"
		unshare -m sh -ec 'mount -t tmpfs none "${2%/*}"; "$1" report --lines inner' sh "$4" "$8" # only debuginfod sees the source
		DEBUGINFOD_URLS=http://127.0.0.1:1 "$3" debuginfo "$7"`
	r := harness.NewProgram(t, "unshare", "-rn", "sh", "-ec", script, "sh",
		ip, daemon, find, harness.Skink(), s.debugDir, s.program, s.id.Code, s.source).Recording(0)
	r.Stacks().WantAtLeast(shippedStack, 50)
	for why, want := range map[string]string{"the source": "// the hot line", "elfutils' client sharing the cache": s.id.Code + "/debuginfo\n"} {
		if !strings.Contains(r.Stdout, want) {
			t.Errorf("no sign of %s in:\n%s", why, r.Stdout)
		}
	}
}

func TestBadSymbolServers(t *testing.T) {
	s := ship(t)
	debug, wrong := harness.ReadFile(t, s.debugFile), harness.ReadFile(t, testenv.Tool(t, "true"))
	store := loopbackServer(t, http.FileServer(http.Dir(s.store)).ServeHTTP)
	for warning, handler := range map[string]http.HandlerFunc{
		"sent less than": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"cut the file off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(debug)))
			_, _ = w.Write(debug[:len(debug)/2])
		},
		"redirects more than": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) },
		"a web page":          func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"from another build":  func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(wrong) },
		"answered 503":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"larger than":         func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<22+1)) },
	} {
		t.Run(warning, func(t *testing.T) {
			url := strings.Replace(loopbackServer(t, handler), "//", "//secret:secret@", 1) + "?token=secret"
			c := withVariables(harness.New(t, "symbolize", "--symbol-server", store, "-e", s.program, s.main), "DEBUGINFOD_URLS="+url, "DEBUGINFOD_MAXSIZE=4194304")
			if warning == "sent less than" {
				withVariables(c, "DEBUGINFOD_TIMEOUT=1")
			}
			if r := c.Exits(0, warning); !strings.Contains(r.Stdout, "main at ") || strings.Contains(r.Stderr, "secret") {
				t.Errorf("%s%s", r.Stdout, r.Stderr)
			}
			if left, _ := filepath.Glob(filepath.Join(c.Dir, ".cache", "debuginfod_client", "*", "*")); left != nil {
				t.Errorf("the cache has %q", left)
			}
		})
	}
}

func TestSymbolServersAreAskedOnce(t *testing.T) {
	s := ship(t)
	var asked atomic.Int32
	url := loopbackServer(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		http.FileServer(http.Dir(s.store)).ServeHTTP(w, r)
	})
	home := testenv.TempDir(t)
	run := func(server, want string, requests int32) {
		t.Helper()
		c := harness.New(t, "inspect", "--symbol-server", server, s.program)
		out := withVariables(c, "HOME="+home, "DEBUGINFOD_URLS="+url).Exits(0).Stdout
		if got := asked.Swap(0); got != requests || !strings.Contains(out, want) {
			t.Errorf("%d requests, want %d and %q:\n%s", got, requests, want, out)
		}
	}
	run(url+"/empty", "no debug file is beside it or in /usr/lib/debug, "+url, 2)
	run(url+"/empty", url+"/buildid/"+s.id.Code+"/debuginfo", 0)
	run(url, "Breakpad symbols of shipped", 1)
	run(url, "Breakpad symbols of shipped", 0)
	harness.WriteFile(t, filepath.Join(home, ".cache", "debuginfod_client", "cache_miss_s"), []byte("0\r\n"))
	run(url, "Breakpad symbols of shipped", 1)
}

func TestDownloadsHoldNoRecordingHostage(t *testing.T) {
	s := ship(t)
	url := strings.Replace(loopbackServer(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), "//", "//me:secret@", 1)
	silent := []string{"DEBUGINFOD_URLS=" + url, "DEBUGINFOD_TIMEOUT=0"}
	r := withVariables(harness.NewRecord(t, "--symbol-wait", "10ms", s.program), silent...).Recording(0)
	r.Stacks().WantAtLeast("phase", 50)
	if said := r.Stderr + r.Report("--modules"); !strings.Contains(said, "outlasted --symbol-wait") || strings.Contains(said, "secret") {
		t.Error(said)
	}

	// The warning is held back until sampling has ended, so the signal comes during the wait.
	c := withVariables(harness.NewRecord(t, "--symbol-wait", "0", s.program), "DEBUGINFOD_URLS=http://127.0.0.1:1 "+url, silent[1])
	c.Stderr = nil
	messages, err := c.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	c.Launch()
	lines := bufio.NewScanner(messages)
	harness.AwaitLine(t, lines, "could not get")
	if err := c.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	harness.AwaitLine(t, lines, "Saved")
	c.Recording(0).Stacks().WantAtLeast("phase", 50)
}

func TestImportNamesAgain(t *testing.T) {
	s := ship(t)
	bare := harness.Record(t, s.program)
	if bare.Stacks().Share("inner") > 0 || !strings.Contains(bare.Stderr, "--symbol-dir") {
		t.Fatalf("%s%v", bare.Stderr, bare.Stacks())
	}
	again := func(from *harness.Recording, flags ...string) *harness.Recording {
		r := harness.New(t, append([]string{"import", "-s", from.Path}, flags...)...).Recording(0)
		if got, want := r.Stacks().With("phase").Total(), bare.Stacks().With("phase").Total(); got < want-5 || got > want+5 {
			t.Errorf("%d intervals, not %d", got, want) // each line rounds on its own
		}
		r.Stacks().WantAtLeast(shippedStack, 50)
		return r
	}
	named := again(bare, "--symbol-dir", s.debugDir)
	again(named)

	tableDir := testenv.TempDir(t)
	testenv.Output(t, "objcopy", "--strip-debug", s.debugFile, filepath.Join(tableDir, "shipped.debug"))
	table := harness.New(t, "import", "-s", bare.Path, "--symbol-dir", tableDir).Recording(0)
	table.Stacks().WantAtLeast("main;phase", 50)
	again(table, "--symbol-dir", s.debugDir)

	if err := os.Remove(s.program); err != nil {
		t.Fatal(err)
	}
	again(bare, "--symbol-dir", s.debugDir)
	again(bare, "--symbol-dir", s.store)
	again(bare, "--symbol-server", loopbackServer(t, http.FileServer(http.Dir(s.store)).ServeHTTP))

	moved := testenv.TempDir(t)
	if err := os.Rename(s.source, filepath.Join(moved, filepath.Base(s.source))); err != nil {
		t.Fatal(err)
	}
	if out := named.Report("--lines", "inner", "--source-map", filepath.Dir(s.source)+"="+moved); !strings.Contains(out, "// the hot line") {
		t.Error(out)
	}
}
