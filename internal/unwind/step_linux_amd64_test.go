package unwind_test

import (
	"bytes"
	"debug/elf"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/steptest"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestEveryInstruction(t *testing.T) {
	testenv.Slow(t)
	const ibt = " -fcf-protection -Wl,-z,ibtplt"
	for _, tc := range []struct {
		compiler, linker, flags string
		loader, noSections      bool
		uses                    unwind.Method
	}{
		{compiler: "gcc", linker: "bfd", flags: "-O2", loader: true, uses: unwind.EHFrame},
		{compiler: "gcc", linker: "gold", flags: "-O0 -no-pie", uses: unwind.EHFrame},
		{compiler: "gcc", linker: "lld", flags: "-O2 -fno-omit-frame-pointer", uses: unwind.Stub},
		{compiler: "gcc", linker: "mold", flags: "-Os", noSections: true, uses: unwind.Stub},
		{compiler: "clang", linker: "bfd", flags: "-O2" + ibt, uses: unwind.EHFrame},
		{compiler: "clang", linker: "gold", flags: "-O2 -fno-omit-frame-pointer", uses: unwind.EHFrame},
		{compiler: "clang", linker: "lld", flags: "-O1 -fcf-protection -Wl,-z,force-ibt,--no-warnings", uses: unwind.Stub},
		{compiler: "clang", linker: "mold", flags: "-O0", uses: unwind.Stub},
		{compiler: "gcc", linker: "bfd", flags: "-O2 -static", uses: unwind.EHFrame},
		{compiler: "gcc", linker: "bfd", flags: "-O2 -g -gz -fno-asynchronous-unwind-tables", uses: unwind.DebugFrame},
	} {
		t.Run(tc.compiler+" "+tc.linker+" "+tc.flags, func(t *testing.T) {
			t.Parallel()
			args := slices.Concat(testenv.Linker(t, tc.linker), strings.Fields(tc.flags), []string{"-pthread", "-Wl,-z,lazy", "testdata/awkward.c"})
			path := testenv.Compile(t, "awkward", tc.compiler, args...)
			functions := readFunctions(t, path)
			if tc.noSections {
				dropSectionHeaders(t, path)
			}
			result := step(t, path, tc.loader)
			if result.Threads != 4 || result.Signals != 3 || result.Methods[tc.uses] == 0 {
				t.Errorf("saw %d threads, %d signals and frames by %v; want 4, 3 and some by %v",
					result.Threads, result.Signals, result.Methods, tc.uses)
			}
			for _, name := range []string{"_init", "_fini", "realigned_alloca", "in_clone", "on_trap", "never_returns"} {
				if !result.Visited[steptest.Place{Path: path, Addr: addr.File(functions[name].Value)}] {
					t.Errorf("never came to %s", name)
				}
			}
			redZone, lost := functions["uses_red_zone"], 0
			for _, d := range result.Differences {
				// What that function saved is not in the copy.
				if at := d.Want[0]; at.Path == path && uint64(at.Addr)-redZone.Value < redZone.Size && !d.False() {
					lost++
				} else {
					t.Errorf("in %s:\n%v", functionAt(functions, at), d)
				}
			}
			if lost != 2 {
				t.Errorf("%d instructions lack what is in the red zone; want 2", lost)
			}
		})
	}
}

// i386Compilers link against the cross toolchain's C library, in place.
var i386Compilers = map[string]string{
	"gcc":   "i686-linux-gnu-gcc",
	"clang": "clang --target=i686-linux-gnu",
}

const i386Dynamic = " -Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2,-rpath,/usr/i686-linux-gnu/lib"

// compile runs a command line that names no output.
func compile(t *testing.T, line string) string {
	t.Helper()
	words := strings.Fields(line)
	return testenv.Compile(t, "awkward", words[0], words[1:]...)
}

func TestEveryInstructionI386(t *testing.T) {
	testenv.Slow(t)
	for _, line := range []string{
		i386Compilers["gcc"] + " -O2" + i386Dynamic,
		i386Compilers["gcc"] + " -O0 -no-pie -fno-pie" + i386Dynamic,
		i386Compilers["gcc"] + " -Os -static",
		i386Compilers["clang"] + " -O2 " + strings.Join(testenv.Linker(t, "lld"), " ") + i386Dynamic,
		i386Compilers["clang"] + " -O0 -static",
	} {
		t.Run(strings.Join(strings.Fields(line)[:3], " "), func(t *testing.T) {
			t.Parallel()
			path := compile(t, line+" -pthread -Wl,-z,lazy testdata/awkward.c")
			functions, result := readFunctions(t, path), step(t, path, false)
			if result.Threads != 4 || result.Signals != 3 {
				t.Errorf("saw %d threads and %d signals; want 4 and 3", result.Threads, result.Signals)
			}
			for _, d := range result.Differences {
				t.Errorf("in %s:\n%v", functionAt(functions, d.Want[0]), d)
			}
		})
	}
}

// A static program has no table left for its C library either.
func TestEveryInstructionWithoutTables(t *testing.T) {
	testenv.Slow(t)
	for _, target := range []struct{ name, compiler, dynamic string }{
		{"amd64 gcc", "gcc", ""},
		{"amd64 clang", "clang", ""},
		{"i386 gcc", i386Compilers["gcc"], i386Dynamic},
		{"i386 clang", i386Compilers["clang"], i386Dynamic},
	} {
		for _, flags := range []string{"-O0", "-O2", "-Os", "-O2 -static -fno-omit-frame-pointer"} {
			t.Run(target.name+" "+flags, func(t *testing.T) {
				t.Parallel()
				if !strings.Contains(flags, "-static") {
					flags += target.dynamic
				}
				path := compile(t, target.compiler+" "+flags+" -pthread testdata/awkward.c")
				functions := readFunctions(t, path)
				testenv.Output(t, "strip", path)
				dropTables(t, path)
				result := step(t, path, false)
				for _, d := range result.Differences {
					if d.False() {
						t.Errorf("in %s:\n%v", functionAt(functions, d.Want[0]), d)
					}
				}
				share := 100 * float64(result.Whole) / float64(result.Steps)
				if t.Logf("%.2f%% whole", share); share < 98 || result.Methods[unwind.CodeAnalysis] == 0 {
					t.Errorf("%.2f%% of the stacks are whole; want 98%%", share)
				}
				stops := map[string]int{}
				for _, d := range result.Differences {
					stops[functionAt(functions, d.Got[len(d.Got)-1])]++
				}
				t.Logf("walks stopped at %v", stops)
			})
		}
	}
}

// dropTables blanks them where they are. Start-up code may still register an empty .eh_frame.
func dropTables(t *testing.T, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range file.Sections {
		if strings.HasPrefix(s.Name, ".eh_frame") {
			clear(data[s.Offset : s.Offset+s.Size])
		}
	}
	// Another test's child would inherit the open file, which could then not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
}

func step(t *testing.T, path string, loader bool) *steptest.Result {
	t.Helper()
	return stepWith(t, steptest.Run, path, loader)
}

func stepWith(t *testing.T, run func(arch.Arch, steptest.Stepper) (*steptest.Result, error), path string, loader bool) *steptest.Result {
	t.Helper()
	tracee, err := steptest.Start(path)
	if err != nil {
		testenv.Missing(t, "ptrace: %v", err)
	}
	defer tracee.Close()
	if !loader {
		if err := tracee.SkipLoader(); err != nil {
			t.Fatal(err)
		}
	}
	result, err := run(tracee.Arch, tracee)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d steps at %d instructions; frames by method: %v", result.Steps, len(result.Visited), result.Methods)
	return result
}

func readFunctions(t *testing.T, path string) map[string]elf.Symbol {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // only read
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	functions := map[string]elf.Symbol{}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Value != 0 {
			functions[s.Name] = s
		}
	}
	return functions
}

// functionAt names a place for a failure's message.
func functionAt(functions map[string]elf.Symbol, at steptest.Place) string {
	if !strings.HasSuffix(at.Path, "awkward") {
		return at.Path
	}
	var nearest elf.Symbol
	for _, s := range functions {
		if s.Value <= uint64(at.Addr) && s.Value > nearest.Value {
			nearest = s
		}
	}
	return nearest.Name + "+" + (at.Addr - addr.File(nearest.Value)).String()
}

func dropSectionHeaders(t *testing.T, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	clear(data[0x28:0x30]) // e_shoff
	clear(data[0x3c:0x40]) // e_shnum and e_shstrndx
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
}
