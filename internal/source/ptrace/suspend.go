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

// swapAction goes around os/signal, which never gives SIGTSTP its default action back.
func swapAction(action *sigaction) (old sigaction) {
	const sigsetSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), sigsetSize, 0, 0)
	return old
}

func (s *suspension) hold() {
	s.asked, s.usual = make(chan os.Signal, 1), swapAction(nil)
	signal.Notify(s.asked, unix.SIGTSTP)
}

func (s *suspension) release() {
	signal.Stop(s.asked)
	swapAction(&s.usual)
}

// suspendWithCommand stops skink if it was asked to and the command has stopped. It returns once they are continued.
func (s *Sampler) suspendWithCommand() {
	if s.command == nil || !s.commandStopped || len(s.suspension.asked) == 0 {
		return
	}
	s.finishStops()
	<-s.suspension.asked
	holding := swapAction(&s.suspension.usual)
	_ = unix.Tgkill(os.Getpid(), s.tracer.tid, unix.SIGTSTP)
	swapAction(&holding)
}
