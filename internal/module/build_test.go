//go:build linux

package module_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

// workshop is a folder in which builds are made and taken apart.
type workshop struct {
	*testing.T
	dir string
}

func newWorkshop(t *testing.T) workshop {
	t.Parallel()
	return workshop{t, testenv.TempDir(t)}
}

func (w workshop) path(name string) string { return filepath.Join(w.dir, name) }

// run runs commands, whose words have no spaces, in the folder.
func (w workshop) run(commands ...string) {
	w.Helper()
	for _, command := range commands {
		words := strings.Fields(command)
		cmd := exec.Command(testenv.Tool(w, words[0]), words[1:]...)
		cmd.Dir = w.dir
		if out, err := cmd.CombinedOutput(); err != nil {
			w.Fatalf("%s: %v\n%s", command, err, out)
		}
	}
}

// build makes NAME from NAME-1.o and NAME-2.o. The compiler's command may hold flags.
func (w workshop) build(name, compiler string) {
	w.Helper()
	source, err := os.ReadFile("testdata/shapes.cc")
	if err == nil {
		err = os.WriteFile(w.path("shapes.cc"), source, 0o644)
	}
	if err != nil {
		w.Fatal(err)
	}
	tool, flags, _ := strings.Cut(compiler, " ")
	if _, linker, ok := strings.Cut(flags, "-fuse-ld="); ok {
		flags += " " + testenv.Linker(w, strings.Fields(linker)[0])[1]
	}
	common := tool + " -O2 -g -w -fno-exceptions -ffunction-sections " + flags
	w.run(common+" -c -o "+name+"-1.o "+w.path("shapes.cc"),
		common+" -c -DSECOND_UNIT -o "+name+"-2.o "+w.path("shapes.cc"),
		common+" -nostdlib -static-pie -Wl,--gc-sections,--build-id -o "+name+" "+name+"-1.o "+name+"-2.o")
}

func (w workshop) open(name string, folders ...string) *module.Module {
	w.Helper()
	file, err := object.Open(w.path(name))
	if err != nil {
		w.Fatal(err)
	}
	finder := &locate.Finder{DebugDirs: []string{w.path("debug")}}
	for _, folder := range folders {
		finder.Folders = append(finder.Folders, &locate.Folder{Path: w.path(folder)})
	}
	m := module.New(file, finder)
	w.Cleanup(m.Close)
	return m
}

// wantSections makes sure that the tools have made the layout that a test is about.
func (w workshop) wantSections(file string, names ...string) {
	w.Helper()
	listing := strings.Fields(testenv.Output(w, "llvm-readelf", "-SW", w.path(file)))
	for _, name := range names {
		if !slices.Contains(listing, name) {
			w.Fatalf("%s has no section %s", file, name)
		}
	}
}

func (w workshop) ask(name string, flags ...string) []oracle.Answer {
	w.Helper()
	return oracle.Ask(w, w.path(name), oracle.Addresses(w, oracle.Open(w, w.path(name)), oracle.SampleSize), flags...)
}

// sameName allows for the scopes and parameters that skink adds to a plain name, and for the suffixes of parts and clones, which it drops.
func sameName(ours, llvm string, _ bool) bool {
	llvm, _, _ = strings.Cut(llvm, ".")
	llvm = symbols.Demangle(llvm)
	if list := strings.LastIndexByte(ours, '('); list > 0 && !strings.HasPrefix(ours[list:], "(anonymous") && !strings.Contains(llvm, "(") {
		ours = ours[:list]
	}
	return ours == llvm || strings.HasSuffix(ours, "::"+llvm)
}

func lookupIn(m *module.Module) func(addr.File) []oracle.Frame {
	return func(a addr.File) (frames []oracle.Frame) {
		for _, f := range m.Resolve(a).Frames {
			frames = append(frames, oracle.Frame{Name: f.Function, File: f.File, Line: f.Line})
		}
		return frames
	}
}

// matches compares m with what llvm-symbolizer says of the plain build, and with what skink says of that.
func (w workshop) matches(m *module.Module, plain string) {
	w.Helper()
	answers, own := w.ask(plain), w.open(plain)
	oracle.Compare(w, answers, lookupIn(m), sameName)
	for _, answer := range answers {
		if got, want := m.Resolve(answer.Addr).Frames, own.Resolve(answer.Addr).Frames; !slices.Equal(got, want) {
			w.Fatalf("%v is %v, and in the plain build %v", answer.Addr, got, want)
		}
	}
	if hint := advice.OnSymbols(m, false); hint != "" {
		w.Errorf("hint: %s", hint)
	}
}

func (w workshop) wantHint(m *module.Module, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if hint := advice.OnSymbols(m, false); !strings.Contains(hint, part) {
			w.Errorf("the hint lacks %q: %q", part, hint)
		}
	}
	if err := m.Trouble(); err != nil {
		w.Errorf("a missing file counts as damage: %v", err)
	}
}
