package dwarf_test

import (
	"debug/elf"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

func functionSymbols(t *testing.T, path string) []elf.Symbol {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	symbols, err := f.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) != elf.STT_FUNC })
}

// linesOfUnused returns the first and the last line of the function that the linker drops.
func linesOfUnused(t *testing.T) (first, last uint32) {
	t.Helper()
	source, err := os.ReadFile("testdata/chain.c")
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(source), "void unused(")
	body, _, _ := strings.Cut(rest, "\n}")
	first = uint32(strings.Count(before, "\n")) + 1
	return first, first + uint32(strings.Count(body, "\n")) + 1
}

// In a position-independent program, dropped code seems to lie over the real code.
func TestEveryAddressBelongsToItsSymbol(t *testing.T) {
	first, last := linesOfUnused(t)
	for _, linker := range []string{"bfd", "gold", "lld", "mold"} {
		for _, command := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"} {
			t.Run(command+" "+linker, func(t *testing.T) {
				t.Parallel()
				needELF(t)
				words := strings.Fields(command + " -O2 -fPIE -pie -nostdlib -ffunction-sections -Wl,--gc-sections testdata/chain.c")
				path := testenv.Compile(t, "chain", words[0], append(words[1:], testenv.Linker(t, linker)...)...)
				r, symbols := dwarf.New(sectionsOf(oracle.Open(t, path))), functionSymbols(t, path)
				longest := 0
				for a := range addr.File(0x5000) {
					got, err := r.Lookup(a)
					if err != nil {
						t.Fatal(err)
					}
					i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return uint64(a)-s.Value < s.Size })
					if i < 0 && len(got.Frames) == 0 {
						continue
					}
					if i < 0 || len(got.Frames) == 0 {
						t.Fatalf("%v has the frames %v, and symbol %d", a, got.Frames, i)
					}
					want, outermost := symbols[i], got.Frames[len(got.Frames)-1]
					if outermost.Name != strings.TrimSuffix(want.Name, ".cold") || uint64(got.Start) != want.Value || got.Size != want.Size {
						t.Fatalf("%v is %v, want %s at %#x+%d", a, got, want.Name, want.Value, want.Size)
					}
					if first <= outermost.Line && outermost.Line <= last {
						t.Fatalf("%v has a line of the dropped function: %v", a, got)
					}
					longest = max(longest, len(got.Frames))
				}
				if longest != 3 {
					t.Errorf("the longest chain has %d frames, want inner, middle and outer", longest)
				}
			})
		}
	}
}

func TestPlainNamesAreQualified(t *testing.T) {
	t.Parallel()
	needELF(t)
	path := testenv.Compile(t, "scopes", "g++", "-g", "testdata/scopes.cc")
	r := dwarf.New(sectionsOf(oracle.Open(t, path)))
	var got []string
	for _, s := range functionSymbols(t, path) {
		for _, frame := range lookUpAll(t, r, []addr.File{addr.File(s.Value)})[0].Frames {
			got = append(got, frame.Name)
		}
	}
	slices.Sort(got)
	want := []string{"_ZN4shop5visitEv", "main", "shop::(anonymous namespace)::Cart::add", "shop::pay", "shop::visit::Local::leave"}
	if !slices.Equal(got, want) {
		t.Errorf("names %q, want %q", got, want)
	}
}

func TestConcurrentLookupsAgree(t *testing.T) {
	t.Parallel()
	f := oracle.Open(t, oracle.SystemDebugFile(t, libc, "libc6-dbg"))
	addresses := oracle.Addresses(t, f, 500)
	want := lookUpAll(t, dwarf.New(sectionsOf(f)), addresses)
	var mu sync.Mutex
	asked := map[string]int{}
	shared := dwarf.New(func(name string) ([]byte, error) {
		mu.Lock()
		defer mu.Unlock()
		if asked[name]++; asked[name] > 1 {
			t.Errorf("%s is asked for again", name)
		}
		return f.Section(name).Data()
	})
	if len(asked) > 0 {
		t.Errorf("New asks for %v", asked)
	}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if !reflect.DeepEqual(lookUpAll(t, shared, addresses), want) {
				t.Error("the answers differ from those of a reader that is not shared")
			}
		})
	}
	readers.Wait()
}
