package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

// knownBuild is a binary as other tools describe it, with one function.
type knownBuild struct {
	binary, debug   string // the paths of its files
	name, debugName string
	debugID, codeID string
	address         uint64 // relative
	function, file  string
}

func firstMatch(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %.2000s", pattern, text)
	}
	return match[1]
}

func hexMatch(t *testing.T, pattern, text string) uint64 {
	t.Helper()
	n, _ := strconv.ParseUint(firstMatch(t, pattern, text), 16, 64)
	return n
}

// place copies a file to a path below dir, and returns that.
func place(t *testing.T, file, dir, path string) string {
	t.Helper()
	path = filepath.Join(dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	return harness.WriteFile(t, path, harness.ReadFile(t, file))
}

// windowsBuild links App.exe as if in C:\build, with those streams in its PDB.
func windowsBuild(t *testing.T, streams map[string]string) knownBuild {
	dir := testenv.TempDir(t)
	at := func(name string) string { return filepath.Join(dir, name) }
	b := knownBuild{binary: at("App.exe"), debug: at("App.pdb"), name: "App.exe", debugName: "App.pdb", function: "work", file: `C:\build\windows.c`}
	source := harness.WriteFile(t, at("windows.c"), append([]byte(`#line 1 "C:\\build\\windows.c"`+"\n"), harness.ReadFile(t, harness.Source("windows.c"))...))
	testenv.Output(t, "clang", "--target=x86_64-pc-windows-msvc", "-O1", "-g", "-gcodeview", `-fdebug-compilation-dir=C:\build`,
		"-c", "-o", at("a.obj"), source)
	args := []string{"/debug", "/entry:start", "/subsystem:console", `/pdbaltpath:C:\build\App.pdb`, "/out:" + b.binary, "/map:" + at("map"), at("a.obj")}
	for name, text := range streams {
		args = append(args, "/pdbstream:"+name+"="+harness.WriteFile(t, at(name), []byte(text)))
	}
	testenv.Output(t, "lld-link", args...)
	b.address = hexMatch(t, `\swork\s+(\w+)`, string(harness.ReadFile(t, at("map")))) - 0x140000000
	b.debugID = strings.ReplaceAll(firstMatch(t, `GUID: \{(.*)\}`, testenv.Output(t, "llvm-pdbutil", "dump", "--summary", b.debug)), "-", "") + "1"
	headers := testenv.Output(t, "llvm-readobj", "--file-headers", b.binary)
	size, _ := strconv.Atoi(firstMatch(t, `SizeOfImage: (\d+)`, headers))
	b.codeID = fmt.Sprintf("%08X%x", hexMatch(t, `TimeDateStamp: .*\(0x(\w+)\)`, headers), size)
	return b
}

// macBuilds returns the slices of a stripped universal binary, which share a universal dSYM.
func macBuilds(t *testing.T) (builds []knownBuild) {
	var stripped, debug []string
	for _, target := range foreign.AppleTargets {
		p := foreign.Build(t, target)
		uuid := strings.ReplaceAll(firstMatch(t, `UUID: (\S+)`, testenv.Output(t, "llvm-dwarfdump", "--uuid", p.Binary)), "-", "")
		builds = append(builds, knownBuild{
			name: "program", debugName: "program", debugID: uuid + "0", codeID: uuid, function: "main", file: "main.c",
			address: hexMatch(t, `(?m)^(\w+) T _main$`, testenv.Output(t, "llvm-nm", p.Binary)) - 1<<32,
		})
		stripped, debug = append(stripped, filepath.Join(testenv.TempDir(t), "program")), append(debug, p.Debug)
		testenv.Output(t, "llvm-strip", "-o", stripped[len(stripped)-1], p.Binary)
	}
	binary, dwarf := foreign.Universal(t, "program", stripped...), foreign.Universal(t, "program", debug...)
	for i := range builds {
		builds[i].binary, builds[i].debug = binary, dwarf
	}
	return builds
}

// symbolize runs skink on the build's function in binary, with a further variable if that is not empty.
func (b knownBuild) symbolize(t *testing.T, variable, binary string, flags ...string) *harness.Command {
	c := harness.New(t, append([]string{"symbolize", "--relative", "-e", binary, fmt.Sprintf("%x", b.address)}, flags...)...)
	if variable != "" {
		c.Env = append(c.Env, variable)
	}
	return c
}

func (b knownBuild) wantNamed(t *testing.T, how string, c *harness.Command) {
	t.Helper()
	if r := c.Exits(0); !strings.Contains(r.Stdout, b.function+" at ") || !strings.Contains(r.Stdout, b.file) || r.Stderr != "" {
		t.Errorf("%s: %s%s", how, r.Stdout, r.Stderr)
	}
}

func (b knownBuild) wantUnnamed(t *testing.T, c *harness.Command, mentions ...string) {
	t.Helper()
	if r := c.Exits(0, mentions...); strings.Contains(r.Stdout, b.file) {
		t.Errorf("it is named all the same: %s", r.Stdout)
	}
}

// wantServed asks for the build's function and its code as the Firefox Profiler does.
func (b knownBuild) wantServed(t *testing.T, url string) {
	t.Helper()
	var reply servedResults
	text := callServer(t, url+"/symbolicate/v5", map[string]any{
		"memoryMap": [][]string{{b.debugName, b.debugID}}, "stacks": [][][2]uint64{{{0, b.address}}},
	}, &reply, nil)
	if f := reply.Results[0].Stacks[0][0]; f.Function != b.function || !strings.Contains(f.File, b.file) || f.Line == 0 || f.FunctionOffset != "0x0" {
		t.Errorf("%s: %s", b.debugName, text)
	}
	var asm struct{ Instructions []any }
	text = callServer(t, url+"/asm/v1", map[string]any{
		"debugName": b.debugName, "debugId": b.debugID, "name": b.name, "codeId": b.codeID, "startAddress": fmt.Sprintf("%#x", b.address), "size": "0x8",
	}, &asm, nil)
	if len(asm.Instructions) == 0 {
		t.Errorf("the code of %s: %s", b.name, text)
	}
}

const inDSYM = ".dSYM/Contents/Resources/DWARF/"

func TestServeAnswersForThreeSystemsFromOneFolder(t *testing.T) {
	t.Parallel()
	dir, windows, macs, split := testenv.TempDir(t), windowsBuild(t, nil), macBuilds(t), harness.Program(t, "split", "-Wl,--build-id=none")
	start, _ := functionBounds(t, split, "host")
	linux := knownBuild{
		name: "split", debugName: "split", debugID: textHashID(t, split), address: uint64(start - oracle.Open(t, split).Base), function: "host", file: "split.c",
	}
	place(t, split, dir, "linux/split")
	place(t, windows.binary, dir, "windows/bin/APP.EXE")
	place(t, windows.debug, dir, "windows/symbols/app.PDB")
	place(t, macs[0].binary, dir, "mac/My App.app/Contents/MacOS/program")
	place(t, macs[0].debug, dir, "mac/dSYMs/My App.app"+inDSYM+"program")
	url, stop := serveSymbols(t, dir, syscall.SIGTERM)
	defer stop()
	for _, b := range append(macs, windows, linux) {
		b.wantServed(t, url)
	}
}

func TestDSYMsAreFoundBesideBinariesAndBundles(t *testing.T) {
	t.Parallel()
	macs := macBuilds(t)
	b := macs[1]
	for binary, dSYM := range map[string]string{
		"renamed":                                         "renamed",
		"A.app/Contents/MacOS/program":                    "A.app",
		"F.framework/Versions/A/program":                  "F.framework",
		"A.app/Frameworks/F.framework/program":            "F.framework",
		"B.xcarchive/Products/Applications/A.app/program": "B.xcarchive/dSYMs/A.app",
	} {
		dir := testenv.TempDir(t)
		place(t, b.debug, dir, dSYM+inDSYM+"program")
		b.wantNamed(t, binary, b.symbolize(t, "", place(t, b.binary, dir, binary), "--arch", "arm64"))
	}
	dir := testenv.TempDir(t)
	place(t, b.debug, dir, "program"+inDSYM+"program")
	macs[0].wantNamed(t, "the bundle itself", macs[0].symbolize(t, "", filepath.Join(dir, "program.dSYM"), "--arch", "x86_64"))
	unnamed := b
	unnamed.address = hexMatch(t, `(?m)^(\w+) t __Z`, testenv.Output(t, "llvm-nm", foreign.Build(t, foreign.MacARM64).Binary)) - 1<<32
	b.wantUnnamed(t, unnamed.symbolize(t, "", b.binary, "--arch", "arm64"), "no dSYM is beside it", "dsymutil")
	b.symbolize(t, "", b.binary).Exits(1, "x86_64, arm64", "--arch")
	b.symbolize(t, "", b.binary, "--arch", "x86").Exits(1, "universal binary for x86_64, arm64")

	place(t, foreign.Build(t, foreign.MacAMD64).Debug, dir, "other"+inDSYM+"program")
	b.wantUnnamed(t, b.symbolize(t, "", place(t, b.binary, dir, "other"), "--arch", "arm64"), "its UUID is "+macs[0].codeID, "this build's dSYM")
}

func TestMinGWDebugFileIsFoundByItsLink(t *testing.T) {
	t.Parallel()
	whole, dir := foreign.Build(t, foreign.MinGWAMD64).Binary, testenv.TempDir(t)
	exe, debug := filepath.Join(dir, "app.exe"), filepath.Join(dir, "app.dbg")
	testenv.Output(t, "x86_64-w64-mingw32-objcopy", "--only-keep-debug", whole, debug)
	testenv.Output(t, "x86_64-w64-mingw32-objcopy", "--strip-all", "--add-gnu-debuglink="+debug, whole, exe)
	b := knownBuild{function: "main", file: "main.c", address: hexMatch(t, `(?m)^(\w+) T main$`, testenv.Output(t, "llvm-nm", whole)) - 0x140000000}
	b.wantNamed(t, "beside it", b.symbolize(t, "", exe))
	b.wantUnnamed(t, b.symbolize(t, "", place(t, exe, testenv.TempDir(t), "app.exe")), "names no PDB", "MinGW")
}

// A processed profile with one sample in a library, as samply writes it: with no names.
const unnamedProfile = `{"meta":{"preprocessedProfileVersion":49,"version":24,"interval":1,"startTime":0,"product":"p","symbolicated":false,
"categories":[{"name":"Other","color":"grey","subcategories":["Other"]}]},
"libs":[{"name":%q,"path":%q,"debugName":%q,"debugPath":%q,"breakpadId":%q,"codeId":%q,"arch":null}],
"threads":[{"name":"t","pid":"1","tid":"1","isMainThread":true,"stringArray":["0x0"],
"samples":{"length":1,"stack":[0],"time":[1],"weight":null,"weightType":"samples"},
"stackTable":{"length":1,"prefix":[null],"frame":[0],"category":[0],"subcategory":[0]},
"frameTable":{"length":1,"address":[%d],"inlineDepth":[0],"category":[0],"subcategory":[0],"func":[0],"nativeSymbol":[null],"line":[null],"column":[null]},
"funcTable":{"length":1,"name":[0],"isJS":[false],"relevantForJS":[false],"resource":[0],"fileName":[null],"lineNumber":[null],"columnNumber":[null]},
"resourceTable":{"length":1,"lib":[0],"name":[0],"host":[null],"type":[1]},
"nativeSymbols":{"length":0,"address":[],"functionSize":[],"libIndex":[],"name":[]},
"markers":{"length":0,"category":[],"data":[],"endTime":[],"name":[],"phase":[],"startTime":[]}}]}`

// imported returns what import makes of a sample in the build, which was at path.
func (b knownBuild) imported(t *testing.T, path, debugPath string, flags ...string) *harness.Recording {
	input := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "in.json"),
		fmt.Appendf(nil, unnamedProfile, b.name, path, b.debugName, debugPath, b.debugID, b.codeID, b.address))
	return harness.New(t, append([]string{"import", "-s", input}, flags...)...).Recording(0)
}

func TestImportNamesProfilesFromMacAndWindows(t *testing.T) {
	t.Parallel()
	windows, mac := windowsBuild(t, nil), macBuilds(t)[1]
	symbols, root := testenv.TempDir(t), testenv.TempDir(t)
	place(t, windows.debug, symbols, "app.pdb")
	place(t, windows.debug, root, "BUILD/app.pdb")
	dwarf := place(t, mac.debug, symbols, "program"+inDSYM+"program")
	older, byCode := mac, windows
	older.codeID, byCode.debugID, byCode.debugName = "", "", ""
	const exe, pdb, program = `C:\build\App.exe`, `C:\build\App.pdb`, "/Users/me/program"
	for how, tc := range map[string]struct {
		knownBuild
		path, debugPath string
		flags           []string
	}{
		"a PDB alone":           {windows, exe, pdb, []string{"--symbol-dir", symbols}},
		"under a sysroot":       {windows, exe, pdb, []string{"--sysroot", root}},
		"a moved program":       {windows, exe, pdb, []string{"--exe", windows.binary}},
		"by Wine's path":        {windows, "Z:" + strings.ReplaceAll(windows.binary, "/", `\`), pdb, nil},
		"by code ID":            {byCode, exe, "", []string{"--symbol-dir", filepath.Dir(windows.binary)}},
		"a dSYM alone":          {mac, program, program, []string{"--symbol-dir", symbols}},
		"at the stated paths":   {mac, mac.binary, dwarf, nil},
		"with no code ID given": {older, mac.binary, mac.binary, []string{"--symbol-dir", symbols}},
	} {
		r := tc.imported(t, tc.path, tc.debugPath, tc.flags...)
		if stacks, lib := r.Report("--format", "folded"), r.Profile().Libs[0]; stacks != tc.function+" 1\n" || lib.Symbols != profile.SymbolsDebugInfo {
			t.Errorf("%s: %s%+v", how, stacks, lib)
		}
	}
	for want, r := range map[string]*harness.Recording{
		"_NT_SYMBOL_PATH":    windows.imported(t, exe, pdb),
		"msdl.microsoft.com": windows.imported(t, `C:\WINDOWS\System32\App.exe`, "App.pdb"),
		"dSYM":               mac.imported(t, program, program),
		"dyld shared cache":  mac.imported(t, "/usr/lib/program", "/usr/lib/program"),
	} {
		if !strings.Contains(r.Stderr, want) {
			t.Errorf("the remedy lacks %q: %s", want, r.Stderr)
		}
	}
}
