//go:build linux

package tracer

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// request makes a ptrace request whose argument is a number. Once a thread is
// seized, one fails only if the thread was killed, and news of that follows.
func request(kind, tid int, data uintptr) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), 0, data, 0, 0)
	return asError(errno)
}

// exchange makes a request whose argument is in memory.
func exchange(kind, tid int, detail uintptr, data unsafe.Pointer) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), detail, uintptr(data), 0, 0)
	return asError(errno)
}

func asError(errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

// Allowed returns why ptrace cannot be used at all, if so.
func Allowed() error {
	if err := request(unix.PTRACE_SEIZE, 0, 0); err != unix.ESRCH { //nolint:errorlint // it is an errno
		return err
	}
	return nil
}

// registerSet gets or sets a register set, and returns its size, or 0 if that fails.
func registerSet(kind, tid int, set uintptr, buf []byte) int {
	vector := unix.Iovec{Base: &buf[0]}
	vector.SetLen(len(buf))
	if exchange(kind, tid, set, unsafe.Pointer(&vector)) != nil {
		return 0
	}
	return int(vector.Len)
}

// news is a tracee's stop or end: the siginfo_t that waitid fills.
type news struct {
	_, _, code int32
	_          [0]uintptr
	tid        int32
	_          uint32
	status     int32
	_          [104]byte
}

const anyTracee = 0

func (n *news) ended() bool {
	const lastEnd = 3 // CLD_DUMPED
	return n.code <= lastEnd
}

func (n *news) event() int             { return int(n.status >> 8) }
func (n *news) signal() syscall.Signal { return syscall.Signal(n.status & 0xff) }

// atCall reports whether the tracee stopped at the entry or exit of a system call.
func (n *news) atCall() bool { return n.signal() == unix.SIGTRAP|0x80 }

// isSignal reports whether the tracee stopped because a signal is about to be delivered.
func (n *news) isSignal() bool { return n.event() == 0 && !n.atCall() }

// isGroupStop reports whether the tracee stopped for job control.
func (n *news) isGroupStop() bool {
	return n.event() == unix.PTRACE_EVENT_STOP && n.signal() != unix.SIGTRAP
}

// isRoutine is false of the stops after which a tracee cannot simply go on to its next call.
func (n *news) isRoutine() bool {
	return n.event() == 0 || n.event() == unix.PTRACE_EVENT_STOP && !n.isGroupStop()
}

// poll looks for news of the calling thread's tracees, and leaves it in place until the tracee is resumed or
// reaped. So a signal is still delivered if the tracer dies meanwhile. It fails with ECHILD if there is no such tracee.
func (n *news) poll(tid int) (found bool, err error) {
	which := unix.P_PID
	if tid == anyTracee {
		which = unix.P_ALL
	}
	const options = unix.WEXITED | unix.WSTOPPED | unix.WNOHANG | unix.WNOWAIT | unix.WALL | unix.WNOTHREAD
	_, _, errno := unix.RawSyscall6(unix.SYS_WAITID, uintptr(which), uintptr(tid), uintptr(unsafe.Pointer(n)), options, 0, 0)
	return errno == 0 && n.tid != 0, asError(errno)
}

// spin waits for as long as a thread on another CPU takes to stop. Sleeping instead would add the tracer's own wake-up to the stop.
func spin(tid int) {
	const patience = 60 * time.Microsecond
	var n news
	for start := event.Now(); event.Now()-start < patience; {
		if found, err := n.poll(tid); found || err != nil {
			return
		}
	}
}

// acknowledge takes the news of a stop. After an exec that changed a thread's ID, the kernel refuses requests until then.
func (n *news) acknowledge() {
	_ = unix.Waitid(unix.P_PID, int(n.tid), new(unix.Siginfo), unix.WSTOPPED|unix.WNOHANG|unix.WALL, nil)
}

// resume ends a stop with a request, and passes on the signal that caused it, if any.
func (n *news) resume(kind int) error {
	var signal uintptr
	if n.isSignal() {
		signal = uintptr(n.signal())
	}
	return request(kind, int(n.tid), signal)
}

// wouldInterrupt reports whether what stopped a tracee would have interrupted a call without a tracer too.
func (n *news) wouldInterrupt() bool {
	if !n.isSignal() {
		return n.isGroupStop()
	}
	return ignoredBy(procfs.ReadStatus(int(n.tid)))&bit(n.signal()) == 0
}

// ignoredBy returns the signals that the kernel drops when they are sent, except to a tracee.
func ignoredBy(status procfs.Status) uint64 {
	harmless := bit(unix.SIGCHLD) | bit(unix.SIGCONT) | bit(unix.SIGURG) | bit(unix.SIGWINCH)
	return status.Number("SigIgn", 16) | harmless&^status.Number("SigCgt", 16)
}

// awaitsSignal reports whether a signal that interrupts calls is about to be delivered to a thread.
func awaitsSignal(tid int) bool {
	status := procfs.ReadStatus(tid)
	return (status.Number("SigPnd", 16)|status.Number("ShdPnd", 16))&^status.Number("SigBlk", 16)&^ignoredBy(status) != 0
}

func bit(sig syscall.Signal) uint64 { return 1 << (sig - 1) }

const sigsetSize = 8

// MuteNews keeps the stops of tracees from signalling this process, except in a tracer's own wait for them.
// Go's handler would otherwise run during each stop, and cost the tracee an interrupt to send.
func MuteNews() {
	var byDefault [4]uint64 // with room for struct sigaction on every architecture
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), uintptr(unsafe.Pointer(&byDefault)), 0, sigsetSize, 0, 0)
}

// awaitNews returns when a tracee has news, or after a time: the kernel sends SIGCHLD to the tracing thread by
// preference. Another thread may take it, so the time should be short. Unlike waitid, this can have a time-out.
func awaitNews(limit time.Duration, n *news) (found bool, err error) {
	if found, err = n.poll(anyTracee); found || err != nil {
		return found, err
	}
	set, timeout := bit(unix.SIGCHLD), unix.NsecToTimespec(int64(max(limit, 0)))
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_BLOCK, uintptr(unsafe.Pointer(&set)), 0, sigsetSize, 0, 0)
	if limit > time.Millisecond {
		_, _, _ = unix.Syscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&set)), 0, uintptr(unsafe.Pointer(&timeout)), sigsetSize, 0, 0)
	} else { // going through Go's scheduler would wake two more threads
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&set)), 0, uintptr(unsafe.Pointer(&timeout)), sigsetSize, 0, 0)
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_UNBLOCK, uintptr(unsafe.Pointer(&set)), 0, sigsetSize, 0, 0)
	return n.poll(anyTracee)
}
