//go:build linux

package ptrace

import (
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
)

// request makes a ptrace request whose argument is a number. Once a thread is
// seized, one fails only if the thread was killed, and news of that follows.
func request(kind, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// transfer gets or sets a register set, and returns its size, or 0 if that fails.
func transfer(kind, tid int, set uintptr, buf []byte) int {
	vector := unix.Iovec{Base: &buf[0]}
	vector.SetLen(len(buf))
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), set, uintptr(unsafe.Pointer(&vector)), 0, 0); errno != 0 {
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

const (
	anyTracee = 0
	// callStop is the signal of a stop at the entry or exit of a system call.
	callStop = unix.SIGTRAP | 0x80
)

func (n *news) ended() bool {
	const lastEnd = 3 // CLD_DUMPED
	return n.code <= lastEnd
}

func (n *news) event() int             { return int(n.status >> 8) }
func (n *news) signal() syscall.Signal { return syscall.Signal(n.status & 0xff) }

// isSignal reports whether the tracee stopped because a signal is about to be delivered.
func (n *news) isSignal() bool { return n.event() == 0 && n.signal() != callStop }

// isGroupStop reports whether the tracee stopped for job control.
func (n *news) isGroupStop() bool {
	return n.event() == unix.PTRACE_EVENT_STOP && n.signal() != unix.SIGTRAP
}

// poll looks for news of a tracee, and leaves it in place until the tracee is
// resumed or reaped. So a signal is still delivered if skink dies meanwhile,
// and a thread that has ended can still be asked for its CPU time.
func (n *news) poll(tid int) bool {
	which := unix.P_PID
	if tid == anyTracee {
		which = unix.P_ALL
	}
	const options = unix.WEXITED | unix.WSTOPPED | unix.WNOHANG | unix.WNOWAIT | unix.WALL | unix.WNOTHREAD
	_, _, errno := unix.RawSyscall6(unix.SYS_WAITID, uintptr(which), uintptr(tid), uintptr(unsafe.Pointer(n)), options, 0, 0)
	return errno == 0 && n.tid != 0
}

// acknowledge takes the news of a stop. After an exec that changed a thread's ID, the kernel refuses requests until then.
func (n *news) acknowledge() {
	_ = unix.Waitid(unix.P_PID, int(n.tid), new(unix.Siginfo), unix.WSTOPPED|unix.WNOHANG|unix.WALL, nil)
}

// spin polls for as long as a thread on another CPU takes to stop. Sleeping
// instead would add the tracer's own wake-up to the stop.
func (n *news) spin(tid int) bool {
	const patience = 60 * time.Microsecond
	for start := event.Now(); !n.poll(tid); {
		if runtime.NumCPU() == 1 || event.Now()-start > patience {
			return false
		}
	}
	return true
}

// signalToPass returns the argument with which to resume the tracee.
func (n *news) signalToPass() uintptr {
	if n.isSignal() {
		return uintptr(n.signal())
	}
	return 0
}

// resume ends a stop with a request, unless job control wants the tracee to stay stopped.
func (n *news) resume(kind int) {
	if n.isGroupStop() {
		kind = unix.PTRACE_LISTEN
	}
	if request(kind, int(n.tid), n.signalToPass()) == nil {
		return
	}
	// News that outlasts a refusal would be served for ever, with its tracee stopped.
	if again := new(news); again.poll(int(n.tid)) && !again.ended() && again.status == n.status {
		n.acknowledge()
		_ = request(unix.PTRACE_CONT, int(n.tid), n.signalToPass())
	}
}
