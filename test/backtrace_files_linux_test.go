package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestBacktraceRefusesAnotherBuild(t *testing.T) {
	makers := []coreMaker{
		linuxCore, gdbCore, linuxCore.with("-Wl,--build-id=none"),
		arm64Core, arm64Core.with("-static"), armCore, armCore.with("-static"),
	}
	for _, maker := range makers {
		t.Run(maker.name, func(t *testing.T) {
			t.Parallel()
			program, other := maker.build(t), maker.build(t, "-DOTHER_BUILD")
			core := maker.dump(t, program, "store")
			result := harness.New(t, "backtrace", "--exe", other, core).Exits(1, other+" is from another build")
			if result.Stdout != "" {
				t.Errorf("it printed stacks all the same:\n%s", result.Stdout)
			}

			// The program is rebuilt in place, and the true one kept elsewhere.
			moved := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "kept"), harness.ReadFile(t, program))
			harness.WriteFile(t, program, harness.ReadFile(t, other))
			result = harness.New(t, "backtrace", "--sysroot", maker.sysroot(), core).Finish()
			if !strings.Contains(result.Stderr, program+" is from another build") || !strings.Contains(result.Stderr, "--exe") || strings.Contains(result.Stdout, "crash.c") {
				t.Errorf("the rebuilt program was not refused:\n%s%s", result.Stdout, result.Stderr)
			}
			if got := traceThreads(t, "--exe", moved, "--sysroot", maker.sysroot(), core)[0].own(); !strings.HasPrefix(got, "store compare") {
				t.Errorf("with --exe, the stack is %q", got)
			}
		})
	}
}

func TestBacktraceOfADeletedProgram(t *testing.T) {
	t.Parallel()
	program := linuxCore.build(t)
	kept := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "crash"), harness.ReadFile(t, program))
	checkCrash(t, traceThreads(t, "--exe", kept, linuxCore.dump(t, program, "deleted")), "store")

	// gcore dumps a deleted file's code, which is enough to unwind it.
	for _, thread := range traceThreads(t, gdbCore.dump(t, kept, "deleted")) {
		if thread.Incomplete != "" || !slices.ContainsFunc(thread.Frames, func(f tracedFrame) bool { return f.Module == "crash" }) {
			t.Errorf("incomplete %q: %v", thread.Incomplete, thread.Frames)
		}
	}
}

func TestBacktraceStopsAtAMissingLibrary(t *testing.T) {
	t.Parallel()
	core := arm64Core.dump(t, arm64Core.build(t), "store")
	result := harness.New(t, "backtrace", "--json", core).Exits(0, "libc.so.6", "--sysroot")
	crashed := parseThreads(t, result.Stdout)[0]
	if len(crashed.Frames) != 3 || crashed.Frames[2].Module != "libc.so.6" || !strings.Contains(crashed.Incomplete, "libc.so.6") {
		t.Errorf("incomplete %q: %v", crashed.Incomplete, crashed.Frames)
	}

	// An absolute link in a sysroot means a path in the sysroot.
	root := testenv.TempDir(t)
	if err := os.Mkdir(filepath.Join(root, "elsewhere"), 0o755); err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, filepath.Join(root, "elsewhere", "libc.so.6"), harness.ReadFile(t, arm64Core.sysroot()+"/lib/libc.so.6"))
	if err := os.Symlink("/../elsewhere", filepath.Join(root, "lib")); err != nil {
		t.Fatal(err)
	}
	checkCrash(t, traceThreads(t, "--sysroot", root, core), "store")
}

func TestBacktraceOfACutCore(t *testing.T) {
	for _, maker := range []coreMaker{linuxCore, gdbCore, arm64Core} {
		t.Run(maker.name, func(t *testing.T) {
			t.Parallel()
			core := maker.dump(t, maker.build(t), "store")
			args := []string{"backtrace", "--json", "--sysroot", maker.sysroot(), core}
			whole, size := parseThreads(t, harness.Output(t, args...)), int64(len(harness.ReadFile(t, core)))
			readable := 0
			for _, kept := range []int64{size - 5000, size * 3 / 4, size / 2, size / 8, 100_000, 3000, 200, 30} {
				if err := os.Truncate(core, kept); err != nil {
					t.Fatal(err)
				}
				result := harness.New(t, args...).Finish()
				if !strings.Contains(result.Stderr, "cut short") || !strings.Contains(result.Stderr, core) {
					t.Errorf("%d bytes: it does not say that the core is cut:\n%s", kept, result.Stderr)
				}
				if result.Status != 0 {
					continue
				}
				readable++
				for i, thread := range parseThreads(t, result.Stdout) {
					got, want := thread.addresses(), whole[i].addresses()
					if len(got) == 0 || len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || len(got) < len(want) && thread.Incomplete == "" {
						t.Errorf("%d bytes: %q (%q) is not the start of %q", kept, got, thread.Incomplete, want)
					}
				}
			}
			if readable == 0 {
				t.Error("no cut core could be read")
			}
		})
	}
}

// addresses lists those of the real frames.
func (t tracedThread) addresses() (list []string) {
	for _, f := range t.Frames {
		list = append(list, f.Address)
	}
	return slices.Compact(list)
}

func TestBacktraceExplainsBadInput(t *testing.T) {
	t.Parallel()
	dir := testenv.TempDir(t)
	file := func(name, content string) string {
		return harness.WriteFile(t, filepath.Join(dir, name), []byte(content))
	}
	for _, tc := range []struct {
		args    []string
		status  int
		mention string
	}{
		{nil, 2, "name a core file"},
		{[]string{"-p", "1", "core"}, 2, "not both"},
		{[]string{"program", "core"}, 2, "--exe"},
		{[]string{"-p", "0"}, 2, "process ID"},
		{[]string{"-p", "2147483647"}, 1, "there is no process"},
		{[]string{"absent"}, 1, "absent"},
		{[]string{dir}, 1, "not a regular file"},
		{[]string{file("empty", "")}, 1, "empty"},
		{[]string{file("text", "hello")}, 1, "not a core file"},
		{[]string{file("core.zst", "\x28\xb5\x2f\xfd")}, 1, "zstd -d"},
		{[]string{harness.Skink()}, 1, "no core file"},
		{[]string{"--sysroot", "absent", "core"}, 1, "is no folder"},
	} {
		harness.New(t, append([]string{"backtrace"}, tc.args...)...).Exits(tc.status, tc.mention)
	}
}
