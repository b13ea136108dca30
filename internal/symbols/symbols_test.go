package symbols_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

// open goes through a Module, which joins the real unwind tables to the Resolver.
func open(t testing.TB, path string) *module.Module {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	m := module.New(file, nil)
	t.Cleanup(m.Close)
	return m
}

func lookup(t testing.TB, m *module.Module, a addr.File) symbols.Location {
	t.Helper()
	loc, err := m.Symbols().Lookup(a)
	if err != nil {
		t.Fatal(err)
	}
	return loc
}

func hex(t testing.TB, text string) addr.File {
	t.Helper()
	n, err := strconv.ParseUint(text, 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return addr.File(n)
}

type nmSymbol struct {
	start, size addr.File
	kind, name  string
}

func nm(t testing.TB, args ...string) (list []nmSymbol) {
	t.Helper()
	out := testenv.Output(t, "llvm-nm", append([]string{"-S", "--defined-only"}, args...)...)
	for _, m := range regexp.MustCompile(`(?m)^(\w+) (\w+) (\w) (.*)$`).FindAllStringSubmatch(out, -1) {
		list = append(list, nmSymbol{hex(t, m[1]), hex(t, m[2]), m[3], m[4]})
	}
	if len(list) == 0 {
		t.Fatalf("llvm-nm %q lists nothing", args)
	}
	return list
}

func addresses(t testing.TB, args ...string) map[string]addr.File {
	byName := map[string]addr.File{}
	for _, s := range nm(t, args...) {
		byName[s.name] = s.start
	}
	return byName
}

func TestNamingRules(t *testing.T) {
	path := testenv.Compile(t, "names.so", "clang", append(testenv.Linker(t, "lld"),
		"--target=x86_64-linux-gnu", "-nostdlib", "-shared", "-Wl,--version-script=testdata/names.map", "testdata/names.s")...)
	testenv.Output(t, "llvm-strip", "-o", path+".stripped", path)
	testenv.Output(t, "llvm-strip", "-x", "-o", path+".thinned", path)
	at := addresses(t, path)
	whole, stripped, thinned := open(t, path), open(t, path+".stripped"), open(t, path+".thinned")
	// A number is how far before the address its nameless function starts.
	for _, tc := range []struct{ label, whole, stripped string }{
		{"exported", "exported", "exported"},
		{"padding", "0", "0"},
		{"hidden_start", "hidden", "0"},
		{"hidden", "hidden", "1"},
		{"alias", "say", "say"},
		{"binding", "strong", "strong"},
		{"versioned", "versioned", "versioned"},
		{"resolver", "resolver", "indirect"},
		{"inner", "inner", "inner"},
		{"after_inner", "outer", "outer"},
		{"unsized", "unsized", "unsized"},
		{"loop", "unsized", "unsized"},
		{"after_unsized", "0", "0"},
		{"nameless", "1", "1"},
		{"before_trampoline", "trampoline", "0"},
		{"trampoline", "trampoline", "1"},
		{"bare_start", "bare", "bare"},
		{"bare", "bare", "0"},
		{"next_section", "0", "0"},
	} {
		a, ok := at["at_"+tc.label]
		if !ok {
			t.Fatalf("no label at_%s", tc.label)
		}
		for m, want := range map[*module.Module]string{whole: tc.whole, stripped: tc.stripped, thinned: tc.stripped} {
			loc := lookup(t, m, a)
			got := loc.Real().Function
			if got == "" {
				got = fmt.Sprint(uint64(a - loc.Start))
			}
			if got != want || loc.Start > a || (loc.Size > 0 && uint64(a-loc.Start) >= loc.Size) {
				t.Errorf("%s, %s: got %q in %v+%d, want %q", m.File.Path, tc.label, got, loc.Start, loc.Size, want)
			}
		}
	}
	if whole.SymbolLevel() != symbols.SymbolTable || stripped.SymbolLevel() != symbols.Exports {
		t.Errorf("levels %v and %v", whole.SymbolLevel(), stripped.SymbolLevel())
	}
}

func TestEveryByteAgreesWithNm(t *testing.T) {
	testenv.Slow(t)
	for _, target := range []string{"x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu", "armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf"} {
		path := testenv.Compile(t, "lib.so", "clang++", append(testenv.Linker(t, "lld"),
			"--target="+target, "-nostdlib", "-shared", "-fPIC", "-O1", "testdata/mangled.cc")...)
		m := open(t, path)
		for _, s := range nm(t, "--demangle", path) {
			if !strings.ContainsAny(s.kind, "tTW") {
				continue
			}
			for a := s.start; a < s.start+s.size; a++ {
				if loc := lookup(t, m, a); loc.Real().Function != s.name || loc.Start != s.start || loc.Size != uint64(s.size) {
					t.Fatalf("%s, %v: got %+v, want %+v", target, a, loc, s)
				}
			}
		}
	}
}

func TestStrippedFunctionsTakeNoOtherName(t *testing.T) {
	path := testenv.Compile(t, "static", "gcc", "-O2", "-static-pie", "-Wl,--export-dynamic", "-xc++", "testdata/mangled.cc", "-fno-ipa-cp", "-fno-ipa-sra")
	testenv.Output(t, "llvm-strip", "-o", path+".stripped", path)
	whole, stripped := open(t, path), open(t, path+".stripped")
	names := map[addr.File][]string{}
	list := slices.DeleteFunc(nm(t, "--demangle", path), func(s nmSymbol) bool { return !strings.ContainsAny(s.kind, "tTWi") || s.size == 0 })
	for _, s := range list {
		names[s.start] = append(names[s.start], s.name)
	}
	random, grouped := rand.New(rand.NewPCG(3, 4)), 0
	for _, s := range list {
		a := s.start + addr.File(random.Uint64N(uint64(s.size)))
		if loc := lookup(t, whole, a); loc.Start < s.start || !slices.Contains(names[loc.Start], loc.Real().Function) {
			t.Errorf("%v in %s is %+v", a, s.name, loc)
		}
		loc := lookup(t, stripped, a)
		if name := loc.Real().Function; name != "" && !slices.Contains(names[s.start], name) {
			t.Errorf("once stripped, %v in %s is %s", a, s.name, name)
		}
		if loc.Start == s.start {
			grouped++
		}
	}
	if len(list) < 500 || grouped < len(list)*98/100 {
		t.Errorf("%d of %d stripped functions keep their start", grouped, len(list))
	}
}

func TestClonesAndInlinedInstancesShareTheName(t *testing.T) {
	path := testenv.Compile(t, "mangled", "g++", "-O2", "-g", "testdata/mangled.cc")
	m := open(t, path)
	seen, clones := map[string]bool{}, 0
	for _, s := range nm(t, path) {
		if strings.Contains(s.name, "scaled") && strings.Contains(s.name, ".") {
			clones++
		}
		for a := s.start; a < s.start+s.size; a++ {
			var chain []string
			for _, f := range lookup(t, m, a).Frames {
				chain = append(chain, f.Function)
			}
			seen[strings.Join(chain, " < ")] = true
		}
	}
	for _, want := range []string{"shapes::twice(int)", "shapes::twice(int) < main", "(anonymous namespace)::scaled(int, int)"} {
		if !seen[want] || clones == 0 {
			t.Errorf("%d clones, and no %q in %v", clones, want, seen)
		}
	}
}

func TestRustNames(t *testing.T) {
	for flag, want := range map[string]string{
		"-Copt-level=1":                "mangled::shapes::Square::area",
		"-Csymbol-mangling-version=v0": "<mangled::shapes::Square>::area",
	} {
		path := testenv.Compile(t, "lib.so", "rustc", "--crate-type=cdylib", flag, "testdata/mangled.rs")
		list := nm(t, path)
		s := list[slices.IndexFunc(list, func(s nmSymbol) bool { return strings.Contains(s.name, "Square4area") })]
		if strings.HasPrefix(s.name, "_R") { // the default of newer releases
			want = "<mangled::shapes::Square>::area"
		}
		if got := lookup(t, open(t, path), s.start).Real().Function; got != want {
			t.Errorf("%s is %q, want %q", s.name, got, want)
		}
	}
}

func TestVDSONamesTheCodeBehindAJump(t *testing.T) {
	for target, jump := range map[string]string{"x86_64-linux-gnu": "jmp", "aarch64-linux-gnu": "b"} {
		path := testenv.Compile(t, "vdso.so", "clang", append(testenv.Linker(t, "lld"),
			"--target="+target, "-nostdlib", "-shared", "-DJUMP="+jump, "testdata/vdso.S")...)
		body := addresses(t, path)["body"]
		testenv.Output(t, "llvm-strip", path)
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]string{object.VDSO: "__vdso_time", "other.so": ""} {
			file, err := object.Parse(name, data)
			if err != nil {
				t.Fatal(err)
			}
			if loc := lookup(t, module.New(file, nil), body+4); loc.Real().Function != want || loc.Start != body {
				t.Errorf("%s, %s: %+v", target, name, loc)
			}
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	m := open(b, oracle.SystemDebugFile(b, "/lib/*/libc.so.6", "libc6-dbg"))
	places := oracle.Addresses(b, m.File, oracle.SampleSize)
	for _, a := range places {
		lookup(b, m, a)
	}
	for i := 0; b.Loop(); i++ {
		m.Resolve(places[i%len(places)])
	}
}

func FuzzLookup(f *testing.F) {
	path := testenv.Compile(f, "lib.so", "gcc", "-nostdlib", "-shared", "-fPIC", "-g", "-Wl,-z,noseparate-code", "testdata/plt.c")
	f.Add(slices.Clone(open(f, path).File.Bytes()), uint32(addresses(f, path)["call_first"]))
	f.Fuzz(func(t *testing.T, data []byte, near uint32) {
		file, err := object.Parse(object.VDSO, data)
		if err != nil {
			return
		}
		resolver := module.New(file, nil).Symbols()
		for i := range addr.File(64) {
			a := addr.File(near) + 4*i - 128
			if loc, _ := resolver.Lookup(a); len(loc.Frames) == 0 || uint64(a-loc.Start) >= loc.Size && loc.Size > 0 {
				t.Errorf("%v is %+v", a, loc)
			}
		}
	})
}
