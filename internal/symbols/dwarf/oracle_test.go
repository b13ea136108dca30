package dwarf_test

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

const (
	libc   = "/lib/*-linux-gnu*/libc.so.6"
	libjvm = "/usr/lib/jvm/java-17-openjdk-*/lib/server/libjvm.so"
)

func sectionsOf(f *object.File) dwarf.Sections {
	return func(name string) ([]byte, error) { return f.Section(name).Data() }
}

func needELF(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		testenv.Skip(t, testenv.NotLinux)
	}
}

// buildChain links chain.c on its own, with the linker dropping what is unused.
func buildChain(t testing.TB, compiler string, flags ...string) string {
	t.Helper()
	needELF(t)
	common := []string{"-O2", "-g", "-nostdlib", "-static", "-ffunction-sections", "-Wl,--gc-sections", "testdata/chain.c"}
	return testenv.Compile(t, "chain", compiler, append(common, flags...)...)
}

func buildWords(t testing.TB, compiler string, flags ...string) string {
	t.Helper()
	needELF(t)
	flags = append([]string{"-O2", "-g", "testdata/words.cc"}, flags...)
	second := testenv.Compile(t, "second.o", compiler, append(flags, "-c", "-DSECOND_UNIT")...)
	return testenv.Compile(t, "words", compiler, append(flags, second)...)
}

// sameName allows for scopes, which LLVM leaves out of a plain name.
func sameName(ours, llvm string, _ bool) bool {
	return ours == llvm || strings.HasSuffix(ours, "::"+llvm)
}

// sameInlinedName leaves out the name that LLVM takes from a symbol table.
func sameInlinedName(ours, llvm string, inlined bool) bool {
	return !inlined || sameName(ours, llvm, inlined)
}

func compare(t *testing.T, path string, same oracle.SameName) {
	t.Helper()
	f := oracle.Open(t, path)
	r := dwarf.New(sectionsOf(f))
	answers := oracle.Ask(t, path, oracle.Addresses(t, f, oracle.SampleSize))
	oracle.Compare(t, answers, func(a addr.File) (frames []oracle.Frame) {
		location, err := r.Lookup(a)
		if err != nil {
			t.Fatalf("Lookup(%v): %v", a, err)
		}
		if location.Size != 0 && uint64(a-location.Start) >= location.Size {
			t.Errorf("Lookup(%v) gives the range %v+%d", a, location.Start, location.Size)
		}
		for _, frame := range location.Frames {
			frames = append(frames, oracle.Frame{Name: frame.Name, File: frame.File, Line: frame.Line})
		}
		return frames
	}, same)
}

// compareAllNames removes the symbol tables first, so that LLVM too has only DWARF to go by.
func compareAllNames(t *testing.T, path string) {
	t.Helper()
	testenv.Output(t, "llvm-objcopy", "--only-keep-debug", path)
	testenv.Output(t, "llvm-objcopy", "--strip-all", "--keep-section=.debug_*", path)
	compare(t, path, sameName)
}

func TestLibcMatchesLLVM(t *testing.T) {
	t.Parallel()
	compare(t, oracle.SystemDebugFile(t, libc, "libc6-dbg"), sameInlinedName)
}

func TestLibjvmMatchesLLVM(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	compare(t, oracle.SystemDebugFile(t, libjvm, "openjdk-17-dbg"), sameInlinedName)
}

func TestRustMatchesLLVM(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	needELF(t)
	compareAllNames(t, testenv.Compile(t, "words", "rustc", "-O", "-g", "testdata/words.rs"))
}

func TestCPlusPlusMatchesLLVM(t *testing.T) {
	for _, command := range []string{
		"clang++",
		"clang++ -flto -gdwarf-4 -fuse-ld=lld",
		"g++",
		"g++ -flto",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			compareAllNames(t, buildWords(t, words[0], words[1:]...))
		})
	}
}

func TestEachEncodingMatchesLLVM(t *testing.T) {
	for _, command := range []string{
		"gcc -gdwarf-2",
		"gcc -gdwarf-2 -gstrict-dwarf",
		"gcc -gdwarf-3",
		"gcc -gdwarf-4",
		"gcc -gdwarf-5",
		"gcc -gdwarf-4 -gdwarf64",
		"gcc -gdwarf-5 -gdwarf64",
		"gcc -gdwarf64 -gno-as-loc-support",
		"gcc -g1",
		"gcc -gz=zlib",
		"gcc -fdebug-prefix-map=/=./",
		"gcc -gdwarf-4 -fdebug-prefix-map=/=./",
		"clang -gdwarf-2",
		"clang -gdwarf-4",
		"clang -gdwarf64",
		"clang -gline-tables-only",
		"clang -fuse-ld=lld --target=x86_64-linux-gnu -fbasic-block-sections=all",
		"clang -fuse-ld=lld --target=i386-linux-gnu -gdwarf-4",
		"clang -fuse-ld=lld --target=armv7-linux-gnueabihf -mthumb",
		"clang -fuse-ld=lld --target=aarch64-linux-gnu",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			compareAllNames(t, buildChain(t, words[0], words[1:]...))
		})
	}
}

// Clang's unit is missing from .debug_aranges, which lists GCC's and the assembler's.
func TestMixedUnitsMatchLLVM(t *testing.T) {
	t.Parallel()
	needELF(t)
	assembly := filepath.Join(testenv.TempDir(t), "scopes.s")
	testenv.Output(t, "g++", "-S", "-Dmain=other", "-Dsink=other_sink", "-Dshop=market", "-o", assembly, "testdata/scopes.cc")
	objects := []string{
		testenv.Compile(t, "clang.o", "clang++", "-g", "-O2", "-c", "testdata/scopes.cc"),
		testenv.Compile(t, "assembly.o", "gcc", "-g", "-gdwarf-4", "-c", assembly),
	}
	compareAllNames(t, buildChain(t, "gcc", slices.Concat(objects, []string{"-Wl,--no-gc-sections", "-Wl,-z,muldefs"})...))
}

// BenchmarkLibjvm includes opening and inflating the file.
func BenchmarkLibjvm(b *testing.B) {
	path := oracle.SystemDebugFile(b, libjvm, "openjdk-17-dbg")
	b.ReportAllocs()
	for b.Loop() {
		f := oracle.Open(b, path)
		lookUpAll(b, dwarf.New(sectionsOf(f)), oracle.Addresses(b, f, oracle.SampleSize))
	}
}

func BenchmarkLibjvmInflated(b *testing.B) {
	f := oracle.Open(b, oracle.SystemDebugFile(b, libjvm, "openjdk-17-dbg"))
	addresses := oracle.Addresses(b, f, oracle.SampleSize)
	lookUpAll(b, dwarf.New(sectionsOf(f)), addresses)
	b.ReportAllocs()
	for b.Loop() {
		lookUpAll(b, dwarf.New(sectionsOf(f)), addresses)
	}
}

func lookUpAll(t testing.TB, r *dwarf.Reader, addresses []addr.File) []dwarf.Location {
	locations := make([]dwarf.Location, len(addresses))
	for i, a := range addresses {
		var err error
		if locations[i], err = r.Lookup(a); err != nil {
			t.Errorf("Lookup(%v): %v", a, err)
		}
	}
	return locations
}
