package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestCodeMovedToAnonymousMemoryKeepsItsNames(t *testing.T) {
	t.Parallel()
	program := harness.Program(t, "moved")
	withEachSampler(t, func(t *testing.T, sampler string) {
		wantWhole(t, harness.Record(t, sampler, "--", program, "work").Stacks(), "main;outer;inner")
	})

	// Here skink never sees the file's own mapping of the code. lld lets segments share a page of the file.
	for _, program := range []string{program, harness.Program(t, "moved", testenv.Linker(t, "lld")...)} {
		p := startReady(t, program, "park")
		p.awaitStates(t, "S")
		core := filepath.Join(t.TempDir(), "core")
		testenv.Output(t, "gdb", "-nx", "-batch", "-p", p.pid, "-ex", "gcore "+core)
		for _, args := range [][]string{{"-p", p.pid}, {core}} {
			if thread := traceThreads(t, args...)[0]; !strings.Contains(thread.functions(), "inner outer main") || thread.Incomplete != "" {
				t.Errorf("backtrace %v: %s %s", args, thread.functions(), thread.Incomplete)
			}
		}
		wantWhole(t, harness.Record(t, "-p", p.pid, "-d", "300ms").Stacks("--time", "blocked"), "main;outer;inner")
	}
}
