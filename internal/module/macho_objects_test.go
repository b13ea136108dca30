//go:build linux

package module_test

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/test/testenv"
)

const (
	macCompile = "clang --target=arm64-apple-macos11 -O1 -g -c "
	macLink    = "ld64.lld -arch arm64 -platform_version macos 11.0 11.0 -dylib -all_load -o lib.dylib "
	// lld notes the objects' times only if it is told to.
	withTimes = "env ZERO_AR_DATE=0 "
)

// compileC makes an object file with one function, on the given line.
func (w workshop) compileC(object, function string, line int, result string) {
	w.Helper()
	source := strings.Repeat("\n", line-1) + "int " + function + "(int x) { return " + result + "; }\n"
	if err := os.WriteFile(w.path(function+".c"), []byte(source), 0o644); err != nil {
		w.Fatal(err)
	}
	w.run(macCompile + function + ".c -o " + object)
}

func (w workshop) link(prefix, inputs string) {
	w.Helper()
	w.run(prefix + strings.Replace(macLink, "ld64.lld", testenv.Tool(w, "ld64.lld"), 1) + inputs)
}

func (w workshop) shiftTime(name string, by time.Duration) {
	w.Helper()
	if err := os.Chtimes(w.path(name), time.Time{}, time.Now().Add(by)); err != nil {
		w.Fatal(err)
	}
}

// wantLines opens lib.dylib, and compares the line of each function's first instruction.
func (w workshop) wantLines(want map[string]uint32, folders ...string) *module.Module {
	w.Helper()
	m := w.open("lib.dylib", folders...)
	if len(m.File.FunctionStarts()) != len(want) {
		w.Fatalf("%d functions, not %d", len(m.File.FunctionStarts()), len(want))
	}
	for _, start := range m.File.FunctionStarts() {
		got := m.Lookup(start).Real()
		if line, ok := want[got.Function]; !ok || got.Line != line {
			w.Errorf("got %v, want %v; %s", got, want, advice.OnSymbols(m, false))
		}
	}
	return m
}

func TestDebugMapReadsEachKindOfArchive(t *testing.T) {
	for _, kind := range []string{"darwin", "gnu", "universal", "timeless"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorkshop(t)
			const long, twice = "a_name_that_outgrows_the_header(1).o", "same.o"
			w.run("mkdir other")
			w.compileC(long, "one", 3, "x + 1")
			w.compileC(twice, "two", 5, "x + 2")
			w.compileC("other/"+twice, "three", 7, "x + 3")
			members := " lib(é).a " + long + " " + twice + " other/" + twice
			switch kind {
			case "timeless":
				w.run("llvm-ar qcsD" + members)
			case "universal":
				w.run("llvm-ar qcsU"+members, "llvm-lipo -create lib(é).a -output fat.a", "mv fat.a lib(é).a")
			default:
				w.run("llvm-ar --format=" + kind + " qcsU" + members)
			}
			w.link(withTimes, "lib(é).a")
			w.run("rm -r other " + long + " " + twice)
			w.wantLines(map[string]uint32{"one": 3, "two": 5, "three": 7})
		})
	}
}

func TestDebugMapRefusesAnotherBuild(t *testing.T) {
	for _, tc := range []struct {
		name, linker, result string
		age                  time.Duration
		hint                 string
	}{
		{"its time differs", withTimes, "x + 1", -time.Hour, "its time is"},
		{"it is newer than the binary", "", "x + 1", time.Hour, "newer than the binary"},
		{"its code differs", "", "x + 2", -time.Hour, "the code of one differs"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorkshop(t)
			w.compileC("one.o", "one", 3, "x + 1")
			w.compileC("two.o", "two", 5, "x * x")
			w.link(tc.linker, "one.o two.o")
			w.run("mkdir kept", "cp -p one.o kept")
			w.compileC("one.o", "one", 30, tc.result)
			w.shiftTime("one.o", tc.age)
			w.wantHint(w.wantLines(map[string]uint32{"one": 0, "two": 5}), w.path("one.o"), tc.hint, "dsymutil")
			w.wantLines(map[string]uint32{"one": 3, "two": 5}, "kept")
			w.run("rm one.o two.o")
			w.wantHint(w.wantLines(map[string]uint32{"one": 0, "two": 0}), "one.o is missing, and 1 more")
			without, with := w.open("lib.dylib").SymbolLevel(), w.open("lib.dylib", "kept").SymbolLevel()
			if without != symbols.SymbolTable || with != symbols.DebugInfo {
				t.Errorf("the level is %v without object files, and %v with one", without, with)
			}
		})
	}
}

func TestDebugMapSurvivesDamagedObjects(t *testing.T) {
	w := newWorkshop(t)
	w.compileC("one.o", "one", 3, "x + 1")
	w.run("llvm-ar qcsD lib.a one.o")
	w.link("", "lib.a")
	w.shiftTime("lib.dylib", time.Hour)
	whole, err := os.ReadFile(w.path("lib.a"))
	if err != nil {
		t.Fatal(err)
	}
	for at := 0; at < len(whole); at += 7 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0xff
		for _, data := range [][]byte{whole[:at], flipped} {
			if err := os.WriteFile(w.path("lib.a"), data, 0o644); err != nil {
				t.Fatal(err)
			}
			m := w.open("lib.dylib")
			got := m.Lookup(m.File.FunctionStarts()[0]).Real()
			if hint := advice.OnSymbols(m, false); got.Function == "" || strings.Contains(hint, "bug in skink") || len(data) < len(whole)/2 && hint == "" {
				t.Fatalf("damage at %d of %d bytes: %v, and the hint %q", at, len(data), got, hint)
			}
		}
	}
}

// GCC and hand-written DWARF point at functions by symbol, where clang points at sections.
func TestDebugMapAppliesRelocations(t *testing.T) {
	w := newWorkshop(t)
	const source = "int one(int x) { return x + 1; }\nint two(int x) { return x * x; }\n"
	if err := os.WriteFile(w.path("both.c"), []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	w.run(macCompile + "both.c -o both.o")
	bySymbol(t, w.path("both.o"), "_two")
	w.link("", "both.o")
	m := w.wantLines(map[string]uint32{"one": 1, "two": 2})
	if got := m.Lookup(m.File.FunctionStarts()[1]).Real(); filepath.Base(got.File) != "both.c" {
		t.Errorf("two is in %q", got.File)
	}
}

// bySymbol rewrites each relocation in an object's DWARF to count from a symbol.
func bySymbol(t *testing.T, path, symbol string) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f, err := macho.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	index := slices.IndexFunc(f.Symtab.Syms, func(s macho.Symbol) bool { return s.Name == symbol })
	le, rewritten := binary.LittleEndian, 0
	for _, s := range f.Sections {
		for i, r := range s.Relocs {
			if s.Seg == "__DWARF" && !r.Extern {
				const external = 1 << 27
				place, info := data[s.Offset+r.Addr:], data[s.Reloff+8*uint32(i)+4:]
				le.PutUint64(place, le.Uint64(place)-f.Symtab.Syms[index].Value)
				le.PutUint32(info, le.Uint32(info)&^0xffffff|external|uint32(index))
				rewritten++
			}
		}
	}
	if err := os.WriteFile(path, data, 0o644); err != nil || rewritten == 0 {
		t.Fatalf("rewrote %d relocations: %v", rewritten, err)
	}
}
