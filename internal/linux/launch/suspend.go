//go:build linux

package launch

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// suspension holds Ctrl-Z back until the command has stopped. The shell takes the terminal when skink
// stops, and an editor has yet to tidy it up; a SIGCONT would even cancel a signal that it has not handled.
type suspension struct {
	asked chan os.Signal
	usual sigaction
	// look ticks while skink has been asked to stop, and has not.
	look *time.Ticker
}

// sigaction has room for the kernel's struct on every architecture.
type sigaction [4]uint64

// swapAction goes around os/signal, which never gives a signal its default action back.
func swapAction(sig unix.Signal, action *sigaction) (old sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), kernelSigsetSize, 0, 0)
	return old
}

func holdSuspension() *suspension {
	s := &suspension{asked: make(chan os.Signal, 1), usual: swapAction(unix.SIGTSTP, nil), look: time.NewTicker(time.Hour)}
	if s.look.Stop(); s.usual[0] == 0 { // SIG_DFL
		signal.Notify(s.asked, unix.SIGTSTP)
	}
	return s
}

func (s *suspension) release() {
	s.look.Stop()
	signal.Stop(s.asked)
	swapAction(unix.SIGTSTP, &s.usual)
}

func (s *suspension) await() { s.look.Reset(10 * time.Millisecond) }

// follow stops skink if the command has stopped, and returns once they are continued.
func (s *suspension) follow(command int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", command))
	if !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T")) {
		return
	}
	s.look.Stop()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	holding := swapAction(unix.SIGTSTP, &s.usual)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	swapAction(unix.SIGTSTP, &holding)
}
