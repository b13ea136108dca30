//go:build linux

package ptrace

import (
	"os"
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"
)

// suspension holds Ctrl-Z back. A tracee gets no signal while its tracer is
// suspended, so skink stops only after the command has, and never while it is attached to another job.
type suspension struct {
	asked chan os.Signal
	usual sigaction
}

// sigaction has room for the kernel's struct on every architecture.
type sigaction [4]uint64

const sigsetSize = 8

// swapAction goes around os/signal, which never gives a signal its default action back.
func swapAction(sig unix.Signal, action *sigaction) (old sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), sigsetSize, 0, 0)
	return old
}

func (s *suspension) hold() {
	s.asked, s.usual = make(chan os.Signal, 1), swapAction(unix.SIGTSTP, nil)
	signal.Notify(s.asked, unix.SIGTSTP)
}

func (s *suspension) release() {
	signal.Stop(s.asked)
	swapAction(unix.SIGTSTP, &s.usual)
}

// suspendWithCommand stops skink if it was asked to and the command has stopped. It returns once they are continued.
func (s *Sampler) suspendWithCommand() {
	if s.command == nil || !s.commandStopped || len(s.suspension.asked) == 0 {
		return
	}
	s.finishStops()
	<-s.suspension.asked
	holding := swapAction(unix.SIGTSTP, &s.suspension.usual)
	_ = unix.Tgkill(os.Getpid(), s.tracer.tid, unix.SIGTSTP)
	swapAction(unix.SIGTSTP, &holding)
}
