package unwind_test

import (
	"debug/elf"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/testenv"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/steptest"
)

func TestEveryInstruction(t *testing.T) {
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

// With no table for the program's own code a stack may be cut short, but must not be false.
func TestEveryInstructionWithoutTables(t *testing.T) {
	for _, compiler := range []string{"gcc", "clang"} {
		for _, frames := range []string{"-fno-omit-frame-pointer", "-fomit-frame-pointer"} {
			t.Run(compiler+" "+frames, func(t *testing.T) {
				t.Parallel()
				path := testenv.Compile(t, "awkward", compiler, "-O2", frames, "-pthread", "testdata/awkward.c")
				testenv.Output(t, "objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", path)
				functions, result := readFunctions(t, path), step(t, path, false)
				for _, d := range result.Differences {
					if d.False() {
						t.Errorf("in %s:\n%v", functionAt(functions, d.Want[0]), d)
					}
				}
				t.Logf("%d of %d instructions have an incomplete stack", len(result.Differences), len(result.Visited))
				if result.Methods[unwind.CodeAnalysis] == 0 || strings.Contains(frames, "no-omit") && result.Methods[unwind.FramePointer] == 0 {
					t.Errorf("frames by method: %v", result.Methods)
				}
			})
		}
	}
}

func step(t *testing.T, path string, loader bool) *steptest.Result {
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
	result, err := steptest.Run(arch.AMD64, tracee)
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
