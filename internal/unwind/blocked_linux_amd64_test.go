package unwind_test

import (
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/testenv"
	"github.com/skink-profiler/skink/test/steptest"
)

// /proc gives no frame pointer. Taking it away at every instruction covers every call that could block.
func TestEveryInstructionWithOnlySP(t *testing.T) {
	for _, build := range []string{"gcc -O0", "gcc -O2", "clang -O0", "clang -O2"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build + " -fno-omit-frame-pointer -fstack-clash-protection -Wl,-z,now testdata/blocked.c")
			path := testenv.Compile(t, "awkward", words[0], words[1:]...)
			tracee, err := steptest.Start(path)
			if err != nil {
				testenv.Missing(t, "ptrace: %v", err)
			}
			defer tracee.Close()
			if err := tracee.SkipLoader(); err != nil {
				t.Fatal(err)
			}
			result, err := steptest.RunBlocked(arch.AMD64, tracee)
			if err != nil {
				t.Fatal(err)
			}
			functions, refused := readFunctions(t, path), map[string]bool{}
			for _, d := range result.Differences {
				last := d.Got[len(d.Got)-1]
				name, _, _ := strings.Cut(functionAt(functions, last), "+")
				refused[name] = true
				// No call is made from inside the loop that probes a large frame.
				inProbes := name == "fixed_probes" && len(d.Got) == 1
				if d.False() || (strings.HasPrefix(name, "fixed_") || name == "main") && !inProbes {
					t.Errorf("in %s:\n%v", functionAt(functions, last), d)
				}
			}
			if !refused["grows"] || !refused["grows_sometimes"] || !refused["realigns"] {
				t.Errorf("refused %v; want all whose size varies", refused)
			}
		})
	}
}
