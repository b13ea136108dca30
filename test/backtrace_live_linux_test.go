package test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// stuckProcess is a run of stuck.c.
type stuckProcess struct {
	*exec.Cmd
	pid     string
	input   io.WriteCloser
	answers *bufio.Scanner
}

func startStuck(t *testing.T, threads ...string) *stuckProcess {
	t.Helper()
	return startReady(t, harness.Program(t, "stuck"), threads...)
}

// startReady returns once a program has printed "ready".
func startReady(t *testing.T, program string, args ...string) *stuckProcess {
	t.Helper()
	p := &stuckProcess{Cmd: exec.Command(program, args...)}
	p.input, _ = p.StdinPipe()
	output, _ := p.StdoutPipe()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	p.pid, p.answers = fmt.Sprint(p.Process.Pid), bufio.NewScanner(output)
	harness.AwaitLine(t, p.answers, "ready")
	return p
}

// awaitStates waits until the threads' states, sorted, are those given.
func (p *stuckProcess) awaitStates(t *testing.T, want string) {
	t.Helper()
	var states []byte
	for start := time.Now(); string(states) != want; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("the threads' states are %s, want %s", states, want)
		}
		states = nil
		files, _ := filepath.Glob("/proc/" + p.pid + "/task/*/stat")
		for _, file := range files {
			_, rest, _ := strings.Cut(string(harness.ReadFile(t, file)), ") ")
			states = append(states, rest[0])
		}
		slices.Sort(states)
	}
}

// finish checks that the process still answers, and that none of its calls has ended.
func (p *stuckProcess) finish(t *testing.T) {
	t.Helper()
	fmt.Fprint(p.input, "?")
	harness.AwaitLine(t, p.answers, "ready")
	_ = p.input.Close()
	if err := p.Wait(); err != nil {
		t.Errorf("the process was disturbed: %v", err)
	}
}

func TestBacktraceLeavesAProcessUndisturbed(t *testing.T) {
	p := startStuck(t, "spin", "deep", "endless", "timed", "write")
	p.awaitStates(t, "RRSSSS")
	want := map[string]string{
		"stuck": "main", "spin": "spin run", "deep": "spin " + strings.Repeat("descend ", 1000) + "run", "endless": "wait_in run",
	}
	for range 3 {
		threads := traceThreads(t, "-p", p.pid)
		if len(threads) != 6 || threads[0].TID != p.Process.Pid {
			t.Fatalf("want six threads, the main one first: %v", threads)
		}
		for _, thread := range threads {
			stack, stoppable := want[thread.Name]
			switch {
			case stoppable && (thread.own() != stack || thread.Incomplete != ""):
				t.Errorf("%s: the stack is %.200q (%s), want %.200q", thread.Name, thread.own(), thread.Incomplete, stack)
			case !stoppable && thread.own() != "wait_in run" && (thread.own() != "wait_in" || !strings.Contains(thread.Incomplete, "disturb")):
				t.Errorf("%s: the stack is %q (%s)", thread.Name, thread.own(), thread.Incomplete)
			}
		}
	}
	p.awaitStates(t, "RRSSSS")
	p.finish(t)
}

// A thread can have only one tracer, so each has to wait for the others' stops.
func TestBacktracesAtOnceAllGetTheStack(t *testing.T) {
	p := startStuck(t, "deep")
	for range 10 {
		var all [4]*harness.Command
		for i := range all {
			all[i] = harness.New(t, "backtrace", "-p", p.pid)
			all[i].Launch()
		}
		for _, c := range all {
			if said := c.Exits(0).Stdout; !strings.Contains(said, "#1001 ") || strings.Contains(said, "incomplete") {
				t.Fatalf("the deep thread's stack is not whole:\n%.2000s", said)
			}
		}
	}
	p.finish(t)
}

func TestBacktraceLeavesAStoppedProcessStopped(t *testing.T) {
	p := startStuck(t, "spin", "clock")
	_ = p.Process.Signal(syscall.SIGSTOP)
	p.awaitStates(t, "TTT")
	var stacks []string
	for _, thread := range traceThreads(t, "-p", p.pid) {
		stacks = append(stacks, thread.own()+thread.Incomplete)
	}
	if want := []string{"main", "spin run", "ask_time run"}; !slices.Equal(stacks, want) {
		t.Errorf("the stacks are %q, want %q", stacks, want)
	}
	p.awaitStates(t, "TTT")
	_ = p.Process.Signal(syscall.SIGCONT)
	p.finish(t)
}

func TestBacktraceReadsTheVDSOFromACore(t *testing.T) {
	p := startStuck(t, "clock")
	core := filepath.Join(t.TempDir(), "core")
	// Stop it afresh until it is in the kernel's library, where it spends most of its time.
	for try := 0; ; try++ {
		_ = p.Process.Signal(syscall.SIGSTOP)
		p.awaitStates(t, "TT")
		if traceThreads(t, "-p", p.pid)[1].Frames[0].Module == "[vdso]" {
			break
		}
		if try == 30 {
			t.Fatal("the thread was never in the vDSO")
		}
		_ = p.Process.Signal(syscall.SIGCONT)
		p.awaitStates(t, "RS")
	}
	testenv.Output(t, "gdb", "-nx", "-batch", "-p", p.pid, "-ex", "gcore "+core)
	threads := traceThreads(t, core)
	i := slices.IndexFunc(threads, func(thread tracedThread) bool { return thread.Frames[0].Module == "[vdso]" })
	if i < 0 || threads[i].own() != "ask_time run" || threads[i].Incomplete != "" {
		t.Errorf("no whole stack from the vDSO in %v", threads)
	}
}

func TestBacktraceChecksALiveProcessAgainstExe(t *testing.T) {
	p := startStuck(t)
	other := harness.Program(t, "stuck", "-O1")
	harness.New(t, "backtrace", "--exe", other, "-p", p.pid).Exits(1, other+" is from another build")
	if got := traceThreads(t, "--exe", p.Path, "-p", p.pid)[0].own(); got != "main" {
		t.Errorf("the stack is %q", got)
	}
}

func TestBacktraceExplainsARefusal(t *testing.T) {
	if os.Getuid() != 0 {
		testenv.Missing(t, "it takes root to have two users")
	}
	p := startStuck(t)
	cmd := harness.New(t, "backtrace", "-p", p.pid)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	cmd.Exits(1, "belongs to another user")
}
