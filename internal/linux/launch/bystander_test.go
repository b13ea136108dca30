//go:build linux

package launch

import (
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"testing"
)

func TestHandlersReportSentSignalsAndLeaveFaultsToGo(t *testing.T) {
	caught := catchOtherSignals()
	for _, sig := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT, 34} {
		sender := exec.Command("sh", "-c", "kill -"+strconv.Itoa(int(sig))+" $PPID")
		if err := sender.Run(); err != nil {
			t.Fatal(err)
		}
		if info := <-caught; syscall.Signal(info.signal) != sig || int(info.sender) != sender.Process.Pid {
			t.Errorf("got signal %d from %d, want %d from %d", info.signal, info.sender, sig, sender.Process.Pid)
		}
	}
	defer func() {
		if _, panicked := recover().(runtime.Error); !panicked {
			t.Error("a fault did not become a panic")
		}
	}()
	t.Log(*nowhere)
}

var nowhere *int
