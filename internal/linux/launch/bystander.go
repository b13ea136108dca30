//go:build linux

package launch

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The signals in this file would end a program but mean nothing to skink, which gets them because it
// shares the command's group or stands in its place. Package signal does not serve for them: it cannot
// catch SIGRTMIN or SIGPROF, and does not tell a SIGPIPE of skink's own making from one that was sent.
// So they go to the handlers in bystander_linux_*.s, which write each siginfo to a pipe.

const (
	firstRealTime, lastSignal = 32, 64
	sigSetXID                 = 33 // Go's runtime uses it, and survives it
	siginfoSize               = 128
)

var (
	faults = []syscall.Signal{unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS}
	alerts = []syscall.Signal{
		unix.SIGABRT, unix.SIGPIPE, unix.SIGALRM, unix.SIGSTKFLT, unix.SIGXCPU, unix.SIGXFSZ, unix.SIGVTALRM, unix.SIGPROF, unix.SIGIO, unix.SIGPWR,
	}
)

// These are shared with the handlers.
var (
	// handlers holds their addresses, or zeros on an architecture that has none.
	handlers struct{ report, reportUnlessFault uintptr }
	// goHandler gets the faults that the kernel raises.
	goHandler  uintptr //nolint:unused // the assembly reads it
	reportPipe uintptr //nolint:unused // likewise
)

// siginfo is the kernel's struct, as it is for a signal that a process has sent.
type siginfo struct {
	signal, _, code int32
	_               [0]uintptr
	sender          int32
	_               [siginfoSize]byte
}

// isSkinksOwn reports whether the signal is about something that skink did, such as a write to a closed pipe.
func (s *siginfo) isSkinksOwn() bool {
	if byKernel := s.code > 0; byKernel {
		return syscall.Signal(s.signal) == unix.SIGXCPU || syscall.Signal(s.signal) == unix.SIGIO
	}
	return int(s.sender) == os.Getpid()
}

// sendTo keeps the value that sigqueue gave the signal.
func (s *siginfo) sendTo(pid int) {
	const queued = -1 // SI_QUEUE
	if s.code == queued {
		_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(s.signal), uintptr(unsafe.Pointer(s)))
	} else {
		_ = unix.Kill(pid, syscall.Signal(s.signal))
	}
}

// catchOtherSignals keeps these signals from ending skink, from its first call on. They are dropped if nobody receives them.
var catchOtherSignals = sync.OnceValue(func() <-chan siginfo {
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // or package os ends skink when a write to stderr fails
	var pipe [2]int
	if handlers.report == 0 || unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return nil
	}
	_ = unix.SetNonblock(pipe[1], true)
	reportPipe = uintptr(pipe[1])
	signals := slices.Concat(faults, alerts)
	for sig := syscall.Signal(firstRealTime); sig <= lastSignal; sig++ {
		if sig != sigSetXID {
			signals = append(signals, sig)
		}
	}
	installHandlers(signals)
	caught := make(chan siginfo)
	go readReports(pipe[0], signals, caught)
	return caught
})

func installHandlers(signals []syscall.Signal) {
	var action struct {
		handler uintptr
		_       [3]uint64 // stays as Go has it: the signal stack, the mask and the way back
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGSEGV), 0, uintptr(unsafe.Pointer(&action)), kernelSigsetSize, 0, 0)
	goHandler = action.handler
	for _, sig := range signals {
		if action.handler = handlers.report; slices.Contains(faults, sig) {
			action.handler = handlers.reportUnlessFault
		}
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, kernelSigsetSize, 0, 0)
	}
}

func readReports(pipe int, signals []syscall.Signal, caught chan<- siginfo) {
	// If skink was started with one blocked, the command may be waiting for it.
	runtime.LockOSThread()
	var set uint64
	for _, sig := range signals {
		set |= 1 << (sig - 1)
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_UNBLOCK, uintptr(unsafe.Pointer(&set)), 0, kernelSigsetSize, 0, 0)
	for {
		var info siginfo
		switch _, err := unix.Read(pipe, unsafe.Slice((*byte)(unsafe.Pointer(&info)), siginfoSize)); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return
		case !info.isSkinksOwn():
			caught <- info
		}
	}
}
