package unwind_test

import (
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/steptest"
	"github.com/skink-profiler/skink/test/testenv"
)

var arm64Compilers = strings.NewReplacer("gcc", "aarch64-linux-gnu-gcc", "clang", "clang --target=aarch64-linux-gnu")

func emulate(t *testing.T, a arch.Arch, path string) *steptest.Result {
	t.Helper()
	program := steptest.Emulate(t, a, path)
	if err := program.SkipLoader(); err != nil {
		t.Fatal(err)
	}
	result, err := steptest.Run(a, program)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d of %d steps whole, at %d instructions; frames by method: %v", result.Whole, result.Steps, len(result.Visited), result.Methods)
	return result
}

func stepARM64(t *testing.T, path string) *steptest.Result {
	t.Helper()
	result := emulate(t, arch.ARM64, path)
	if result.Signals != 3 || result.Methods[unwind.SignalContext] == 0 {
		t.Errorf("saw %d signals, and frames by %v; want 3, and some through them", result.Signals, result.Methods)
	}
	return result
}

func TestEveryInstructionARM64(t *testing.T) {
	testenv.Slow(t)
	for _, build := range []string{
		"gcc -O2 -mbranch-protection=standard -static",
		"gcc -O0 -Wl,-z,now",
		"clang -O2 -mbranch-protection=pac-ret+leaf -Wl,-z,lazy",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			line := arm64Compilers.Replace(build) + " -pthread testdata/awkward.c"
			if strings.HasPrefix(build, "clang") {
				line += " " + strings.Join(testenv.Linker(t, "lld"), " ")
			}
			path := compile(t, line)
			functions := readFunctions(t, path)
			for _, d := range stepARM64(t, path).Differences {
				t.Errorf("in %s:\n%v", functionAt(functions, d.Want[0]), d)
			}
		})
	}
}

func TestEveryInstructionARM64WithoutTables(t *testing.T) {
	testenv.Slow(t)
	for _, build := range []string{
		"gcc -O2 -fomit-frame-pointer -static",
		"gcc -Os -mbranch-protection=standard -Wl,-z,now",
		"clang -O2 -fomit-frame-pointer -Wl,-z,now",
		"clang -O0 -Wl,-z,now",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			path := compile(t, arm64Compilers.Replace(build)+" -pthread testdata/awkward.c")
			functions := readFunctions(t, path)
			testenv.Output(t, "aarch64-linux-gnu-strip", path)
			dropTables(t, path)
			result, stops := stepARM64(t, path), map[string]int{}
			for _, d := range result.Differences {
				if stops[functionAt(functions, d.Got[len(d.Got)-1])]++; d.False() {
					t.Errorf("in %s:\n%v", functionAt(functions, d.Want[0]), d)
				}
			}
			if result.Whole*100 < result.Steps*98 || result.Methods[unwind.CodeAnalysis] == 0 {
				t.Errorf("want 98%% of the stacks whole; walks stopped at %v", stops)
			}
		})
	}
}
