package unwind_test

import (
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/steptest"
	"github.com/skink-profiler/skink/test/testenv"
)

// /proc gives no frame pointer. Taking it away at every instruction covers every call that could block.
func TestEveryInstructionWithOnlySP(t *testing.T) {
	testenv.Slow(t)
	for _, build := range []string{"gcc -O0", "gcc -O2", "clang -O0", "clang -O2", i386Compilers["gcc"] + " -O0" + i386Dynamic} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			path := compile(t, build+" -fno-omit-frame-pointer -fstack-clash-protection -Wl,-z,now testdata/blocked.c")
			result := stepWith(t, steptest.RunBlocked, path, false)
			functions, refused := readFunctions(t, path), map[string]bool{}
			for _, d := range result.Differences {
				last := d.Got[len(d.Got)-1]
				name, _, _ := strings.Cut(functionAt(functions, last), "+")
				refused[name] = true
				// No call is made from inside the loop that probes a large frame, nor while i386's main realigns its own.
				inPrologue := (name == "fixed_probes" || name == "main") && len(d.Got) == 1
				if d.False() || (strings.HasPrefix(name, "fixed_") || name == "main") && !inPrologue {
					t.Errorf("in %s:\n%v", functionAt(functions, last), d)
				}
			}
			if !refused["grows"] || !refused["grows_sometimes"] || !refused["realigns"] {
				t.Errorf("refused %v; want all whose size varies", refused)
			}
		})
	}
}
