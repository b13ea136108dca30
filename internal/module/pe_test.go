//go:build linux

package module_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

var x86Decoration = regexp.MustCompile(`^[_@]|@\d+$`)

// samePEName allows for the mark on a thunk, for x86's decoration, and for another name that llvm-nm lists at the same address.
func samePEName(t *testing.T, path string) oracle.SameName {
	spellings := func(name string) []string {
		inDWARF, _, _ := strings.Cut(name, "@") // which has no underscore added
		return []string{name, inDWARF, x86Decoration.ReplaceAllString(name, "")}
	}
	places, names := map[string][]string{}, map[string][]string{}
	for line := range strings.Lines(testenv.Output(t, "llvm-nm", "--defined-only", path)) {
		if f := strings.Fields(line); len(f) == 3 && f[2][0] != '.' {
			places[f[2]], names[f[0]] = append(places[f[2]], f[0]), append(names[f[0]], spellings(f[2])...)
		}
	}
	return func(ours, llvm string, inlined bool) bool {
		ours = strings.TrimSuffix(ours, "@thunk")
		candidates := spellings(llvm)
		for _, place := range places[llvm] {
			if !inlined {
				candidates = append(candidates, names[place]...)
			}
		}
		return slices.ContainsFunc(candidates, func(name string) bool { return ours == symbols.Demangle(name) || sameName(ours, name, inlined) })
	}
}

// No address is left out, not even padding. Only names are compared loosely, as samePEName says.
func TestMinGWMatchesLLVM(t *testing.T) {
	for _, target := range foreign.MinGWTargets {
		t.Run(target.Name, func(t *testing.T) {
			w := newWorkshop(t)
			w.copy(foreign.Build(t, target).Binary, "plain.exe")
			answers, plain, same := w.ask("plain.exe"), w.open("plain.exe"), samePEName(t, w.path("plain.exe"))
			oracle.Compare(t, answers, lookupIn(plain), same)

			objcopy := target.Triple + "-objcopy"
			w.run(objcopy+" --only-keep-debug plain.exe split.debug", objcopy+" --strip-all --add-gnu-debuglink=split.debug plain.exe split.exe")
			split := w.open("split.exe")
			if split.File.HasDebugInfo() || split.DebugSearch().File == nil {
				t.Fatalf("the debug link was not followed: %s", advice.OnSymbols(split, false))
			}
			oracle.Compare(t, answers, lookupIn(split), same)
			if tables := split.Unwind().Tables(); len(tables) == 0 || tables[0].Entries < 100 || tables[0].Err != nil {
				t.Errorf("unwind tables: %+v", tables)
			}
		})
	}
}

func TestGoForWindows(t *testing.T) {
	w := newWorkshop(t)
	if err := os.WriteFile(w.path("main.go"), []byte("package main\n\nfunc main() { println() }\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	build := exec.Command(testenv.Tool(t, "go"), "build", "-trimpath", "-o", w.path("whole.exe"), w.path("main.go"))
	build.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	w.run("llvm-strip -o stripped.exe whole.exe")
	whole, stripped := w.open("whole.exe"), w.open("stripped.exe")
	if _, err := whole.File.Section(".debug_info").Data(); err != nil || !whole.File.HasDebugInfo() {
		t.Errorf("the compressed DWARF is not read: %v", err)
	}
	var main addr.File
	for i, s := range whole.File.Symbols().Code() {
		if name, _ := whole.File.Symbols().Name(i); name == "main.main" && s.Kind == object.Function {
			main = s.Addr
		}
	}
	if got, want := stripped.Resolve(main).Real(), (symbols.Frame{Function: "main.main", File: "./main.go", Line: 3}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
