package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

type tracedFrame struct {
	Function, File, Module, Address, Method string
	Line                                    int
}

type tracedThread struct {
	TID              int
	Name, Incomplete string
	Frames           []tracedFrame
}

// own returns the thread's functions that are in the test's program, innermost first.
func (t tracedThread) own() string {
	var names []string
	for _, f := range t.Frames {
		if strings.Contains(f.File, "test/programs/") {
			names = append(names, f.Function)
		}
	}
	return strings.Join(names, " ")
}

func parseThreads(t *testing.T, text string) []tracedThread {
	t.Helper()
	var trace struct{ Threads []tracedThread }
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&trace); err != nil || len(trace.Threads) == 0 {
		t.Fatalf("no threads (%v) in:\n%s", err, text)
	}
	return trace.Threads
}

func traceThreads(t *testing.T, args ...string) []tracedThread {
	t.Helper()
	return parseThreads(t, harness.Output(t, append([]string{"backtrace", "--json"}, args...)...))
}

// coreMaker is a way to build crash.c and to get a core of it.
type coreMaker struct {
	name, triple string
	writer       string // "linux", "gcore" or an emulator
	flags        []string
}

var (
	linuxCore = coreMaker{"x86-64", "x86_64-linux-gnu", "linux", nil}
	gdbCore   = coreMaker{"x86-64 gcore", "x86_64-linux-gnu", "gcore", nil}
	arm64Core = coreMaker{"arm64", "aarch64-linux-gnu", "qemu-aarch64", nil}
	armCore   = coreMaker{"Thumb", "arm-linux-gnueabihf", "qemu-arm", nil}
)

func (m coreMaker) with(flags ...string) coreMaker {
	m.name, m.flags = m.name+" "+strings.Join(flags, " "), flags
	return m
}

func (m coreMaker) sysroot() string {
	if strings.HasPrefix(m.writer, "qemu") {
		return "/usr/" + m.triple
	}
	return "/"
}

func (m coreMaker) build(t *testing.T, flags ...string) string {
	t.Helper()
	return testenv.Compile(t, "crash", m.triple+"-gcc", slices.Concat([]string{harness.Source("crash.c"), "-Wl,-z,now"}, harness.CFlags, m.flags, flags)...)
}

// dump runs a program until it crashes, and returns its core.
func (m coreMaker) dump(t *testing.T, program string, args ...string) string {
	t.Helper()
	dir := testenv.TempDir(t)
	command, pattern := append([]string{program}, args...), "core*"
	if m.writer == "linux" {
		if setting, _ := os.ReadFile("/proc/sys/kernel/core_pattern"); !slices.Contains([]string{"core\n", "core.%p\n"}, string(setting)) {
			m.writer = "gcore"
		}
	}
	switch {
	case strings.HasPrefix(m.writer, "qemu"):
		// A folder in its place keeps Linux from dumping the emulator too.
		if err := os.Mkdir(filepath.Join(dir, "core"), 0o700); err != nil {
			t.Fatal(err)
		}
		command, pattern = append([]string{testenv.Tool(t, m.writer), "-s", "262144", "-L", m.sysroot()}, command...), "qemu_*.core"
	case runtime.GOARCH != "amd64":
		testenv.Skip(t, testenv.NotAMD64)
	case m.writer == "gcore":
		gdb := []string{testenv.Tool(t, "gdb"), "-nx", "-batch"}
		if len(args) > 0 && strings.HasSuffix(args[0], "handler") {
			gdb = append(gdb, "-ex", "handle SIGSEGV nostop pass")
		}
		command = slices.Concat(gdb, []string{"-ex", "run", "-ex", "gcore core", "--args"}, command)
	}
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -c "$(ulimit -Hc)" && ulimit -t 60 && exec "$@"`, "sh"}, command...)...)
	cmd.Dir = dir
	if m.writer == "qemu-aarch64" {
		cmd.Env = append(os.Environ(), "QEMU_CPU=cortex-a72") // gdb 13 hangs in a signal frame of the default processor
	}
	out, _ := cmd.CombinedOutput()
	cores, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(cores) != 1 {
		testenv.Missing(t, "%q left no core:\n%s", command, out)
	}
	return cores[0]
}

// The crashing thread's own functions, by the way in which it dies.
var crashStacks = map[string]string{
	"store":        "store compare fail inner outer crasher",
	"handler":      "on_fault store compare fail inner outer crasher",
	"null":         "fail inner outer crasher",
	"wild":         "fail inner outer crasher",
	"null-handler": "on_fault fail inner outer crasher",
}

func checkCrash(t *testing.T, threads []tracedThread, mode string) {
	t.Helper()
	var others []string
	for _, thread := range threads {
		others = append(others, thread.own())
		if thread.Incomplete != "" || thread.Name != "crash" {
			t.Errorf("thread %q is incomplete or misnamed: %q, %v", thread.Name, thread.Incomplete, thread.Frames)
		}
	}
	slices.Sort(others[1:])
	if want := []string{crashStacks[mode], "main", "waiter", "waiter"}; !slices.Equal(others, want) {
		t.Errorf("the stacks are %q, want %q", others, want)
	}
}

func gdbThreads(t *testing.T, program, core, sysroot string) []tracedThread {
	t.Helper()
	out := testenv.Output(t, "timeout", "-sKILL", "60", testenv.Tool(t, "gdb-multiarch"), "-nx", "-batch", "-iex", "set sysroot "+sysroot, "-iex", "set debuginfod enabled off",
		"-iex", "set debug-file-directory /usr/lib/debug", "-iex", "set backtrace past-main on", "-x", harness.Source("frames.gdb.py"), program, core)
	_, frames, _ := strings.Cut(out, "FRAMES")
	return parseThreads(t, frames)
}

// comparable lists every frame's address and, in the program, its function and line.
// In the C library, gdb and skink choose differently among a function's aliases.
func (t tracedThread) comparable() (lines []string) {
	for _, f := range t.Frames {
		if strings.Contains(f.File, "test/programs/") {
			f.Address += fmt.Sprintf(" %s:%d", f.Function, f.Line)
		}
		lines = append(lines, f.Address)
	}
	return lines
}

func TestBacktraceEqualsGDB(t *testing.T) {
	// gdb cannot place a position-independent program in a core from QEMU, nor unwind Debian's stripped armhf libc.
	makers := []coreMaker{
		linuxCore, gdbCore,
		{"i386", "i686-linux-gnu", "linux", []string{"-static"}},
		arm64Core.with("-no-pie"), armCore.with("-static"), armCore.with("-static", "-marm"),
	}
	for _, maker := range makers {
		t.Run(maker.name, func(t *testing.T) {
			t.Parallel()
			program := maker.build(t)
			for _, mode := range []string{"store", "handler"} {
				core := maker.dump(t, program, mode)
				threads := traceThreads(t, "--sysroot", maker.sysroot(), core)
				checkCrash(t, threads, mode)
				reference := gdbThreads(t, program, core, maker.sysroot())
				for _, thread := range threads {
					i := slices.IndexFunc(reference, func(r tracedThread) bool { return r.TID == thread.TID })
					if i < 0 || len(reference) != len(threads) {
						t.Fatalf("%s: gdb has other threads: %v", mode, reference)
					}
					if got, want := thread.comparable(), reference[i].comparable(); !slices.Equal(got, want) {
						t.Errorf("%s: thread %d:\nskink %q\ngdb   %q", mode, thread.TID, got, want)
					}
				}
			}
		})
	}
}

func TestBacktraceShowsWhoCalledABadPointer(t *testing.T) {
	for _, maker := range []coreMaker{linuxCore, {"i386", "i686-linux-gnu", "linux", []string{"-static"}}, arm64Core, armCore} {
		t.Run(maker.name, func(t *testing.T) {
			t.Parallel()
			program := maker.build(t)
			for mode, address := range map[string]string{"null": "0x0", "wild": "0x1230", "null-handler": "0x0"} {
				threads := traceThreads(t, "--sysroot", maker.sysroot(), maker.dump(t, program, mode))
				checkCrash(t, threads, mode)
				frames := threads[0].Frames
				i := slices.IndexFunc(frames, func(f tracedFrame) bool { return f.Method == "stray call" })
				if i < 1 || frames[i].Function != "fail" || frames[i-1].Address != address || frames[i-1].Function != "" {
					t.Errorf("%s: no call from fail to %s in %v", mode, address, frames)
				}
			}
		})
	}
}

func TestBacktraceFoldsAnOverflowedStack(t *testing.T) {
	t.Parallel()
	core := linuxCore.dump(t, linuxCore.build(t), "overflow")
	crashed := traceThreads(t, core)[0]
	if own := crashed.own(); len(crashed.Frames) < 5000 || crashed.Incomplete != "" || !strings.HasSuffix(own, "pong ping fail inner outer crasher") {
		t.Errorf("%d frames, incomplete %q, ending in %q", len(crashed.Frames), crashed.Incomplete, own[max(0, len(own)-80):])
	}
	text := harness.Output(t, "backtrace", core)
	last := fmt.Sprintf("#%d ", len(crashed.Frames)-1)
	if strings.Count(text, "\n") > 60 || !strings.Contains(text, "more times") || !strings.Contains(text, last) || !strings.Contains(text, "received SIGSEGV") {
		t.Errorf("want a short text with the signal, a fold and frame %s:\n%.4000s", last, text)
	}
}

func TestBacktraceReadsManyThreads(t *testing.T) {
	t.Parallel()
	const waiters = 500
	whole := 0
	for _, thread := range traceThreads(t, linuxCore.dump(t, linuxCore.build(t), "store", fmt.Sprint(waiters))) {
		if thread.own() == "waiter" && thread.Incomplete == "" {
			whole++
		}
	}
	if whole != waiters {
		t.Errorf("%d whole stacks of waiters, want %d", whole, waiters)
	}
}
