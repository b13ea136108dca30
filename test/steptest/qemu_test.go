package steptest_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/test/steptest"
	"github.com/skink-profiler/skink/test/testenv"
)

// A call or a return that went unseen would leave the true stack too deep or too shallow for good.
func TestEmulatedTruthStaysInStep(t *testing.T) {
	testenv.Slow(t)
	if runtime.GOOS != "linux" {
		testenv.Skip(t, testenv.NotLinux)
	}
	for line, a := range map[string]arch.Arch{
		"aarch64-linux-gnu-gcc -static":         arch.ARM64,
		"arm-linux-gnueabihf-gcc -marm -static": arch.ARM,
		"arm-linux-gnueabihf-gcc -mthumb":       arch.ARM,
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(line + " -O2 -pthread ../../internal/unwind/testdata/awkward.c")
			program := steptest.Emulate(t, a, testenv.Compile(t, "awkward", words[0], words[1:]...))
			if err := program.SkipLoader(); err != nil {
				t.Fatal(err)
			}
			// With no link register, the unwinder differs from the truth at the first and last instructions.
			result, err := steptest.RunBlocked(a, program)
			if err != nil {
				t.Fatal(err)
			}
			// _start, __libc_start_main and its helper, main, two that never return, exit, its handlers, _exit.
			if last := result.Differences[len(result.Differences)-1].Want; len(last) != 9 || result.Signals != 3 {
				t.Errorf("saw %d signals, and ended in %v; want 3, and 9 frames", result.Signals, last)
			}
		})
	}
}
