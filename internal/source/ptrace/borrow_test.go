//go:build linux

package ptrace_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/launch"
	"github.com/skink-profiler/skink/internal/source/ptrace"
	"github.com/skink-profiler/skink/internal/testenv"
	"github.com/skink-profiler/skink/test/harness"
)

func start(t *testing.T, args ...string) (*launch.Command, event.Task) {
	t.Helper()
	cmd, err := launch.Find(args)
	if err == nil {
		err = cmd.Start(nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	go cmd.Reap()
	return cmd, event.Task{PID: cmd.PID, TID: cmd.PID}
}

func hasEnded(cmd *launch.Command) bool {
	select {
	case <-cmd.Ended():
		return true
	default:
		return false
	}
}

func TestBorrowGoesUnnoticed(t *testing.T) {
	program := harness.Program(t, "undisturbed")
	for check, want := range map[string]int{"races": 0, "signals": 0, "thread_exec": 0, "exit_7": 7} {
		t.Run(check, func(t *testing.T) {
			cmd, task := start(t, program, check)
			visits := 0
			for !hasEnded(cmd) {
				_ = ptrace.Borrow(task, func(s *event.Snapshot) {
					if s.Regs.PC != 0 && len(s.Memory.Stack) > 0 {
						visits++
					}
				})
				time.Sleep(200 * time.Microsecond)
			}
			if status, _ := cmd.Status(); status != want || want == 0 && visits == 0 {
				t.Errorf("exit status %d after %d stops, want %d after some", status, visits, want)
			}
		})
	}
}

// holding starts a program that waits for its input until the test ends.
func holding(t *testing.T, flags ...string) int {
	t.Helper()
	source := harness.WriteFile(t, testenv.TempDir(t)+"/hold.c",
		[]byte("#include <unistd.h>\nint main(void) { char c = 0; write(1, &c, 1); return read(0, &c, 1); }"))
	cmd := exec.Command(testenv.Compile(t, "hold", "gcc", append(flags, source)...))
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	_, _ = output.Read([]byte{0})
	return cmd.Process.Pid
}

func TestBorrowLeavesAWaitingThread(t *testing.T) {
	pid := holding(t)
	for range 1000 {
		if errors.Is(ptrace.Borrow(event.Task{PID: pid, TID: pid}, func(*event.Snapshot) {}), ptrace.ErrInSyscall) {
			return
		}
		time.Sleep(time.Millisecond)
	}
	t.Error("a thread that waits was stopped")
}

func TestSanitizersAreNotBorrowable(t *testing.T) {
	for _, pid := range []int{holding(t), os.Getpid()} {
		if err := ptrace.Borrowable(pid); err != nil {
			t.Errorf("a plain program: %v", err)
		}
	}
	for _, flags := range [][]string{{"-fsanitize=address"}, {"-fsanitize=address", "-static-libasan", "-s"}, {"-fsanitize=leak"}} {
		if err := ptrace.Borrowable(holding(t, flags...)); err == nil || !strings.Contains(err.Error(), "sanitizer") {
			t.Errorf("%v: %v", flags, err)
		}
	}
}
