//go:build linux

package launch

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const kernelSigsetSize = 8

// witness is an idle process in skink's process group, with every signal
// blocked. Go does not reveal a signal's sender, but a signal that is pending
// for the witness too was sent to the group. It ends when skink does.
type witness struct{ pid, socket int }

// startWitness returns nil if it fails, and then every signal counts as skink's alone.
func startWitness() *witness {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(pair[1]) }()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, usual unix.Sigset_t
	for i := range all.Val {
		all.Val[i]--
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &usual)
	pid, errno := forkWitness(uintptr(pair[1]), uintptr(pair[0]))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &usual, nil)
	if errno != 0 {
		_ = unix.Close(pair[0])
		return nil
	}
	return &witness{int(pid), pair[0]}
}

// forkWitness never returns in the child, which has no Go runtime behind it
// and so may make only raw system calls. For each set of signals that the
// child reads, it takes one if it is pending, and answers with the outcome.
//
//go:nosplit
//go:norace
func forkWitness(socket, parentSocket uintptr) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		return pid, errno
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, parentSocket, 0, 0, 0, 0, 0)
	// Holding skink's other files would keep its pipes and perf events open.
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, 0, socket-1, 0, 0, 0, 0)
	_, _, errno = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, socket+1, 1<<31, 0, 0, 0, 0)
	for fd := uintptr(0); errno != 0 && fd < socket+1024; fd++ { // before Linux 5.9; the socket took the lowest free number
		if fd != socket {
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
		}
	}
	var set uint64
	var noWait unix.Timespec
	for {
		n, _, _ := syscall.RawSyscall6(unix.SYS_READ, socket, uintptr(unsafe.Pointer(&set)), kernelSigsetSize, 0, 0, 0)
		if n != kernelSigsetSize {
			_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
		}
		_, _, errno = syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT,
			uintptr(unsafe.Pointer(&set)), 0, uintptr(unsafe.Pointer(&noWait)), kernelSigsetSize, 0, 0)
		_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, socket, uintptr(unsafe.Pointer(&errno)), 1, 0, 0, 0)
	}
}

// saw reports whether the witness got sig since it was last asked.
func (w *witness) saw(sig syscall.Signal) bool {
	if w == nil {
		return false
	}
	set := uint64(1) << (sig - 1)
	if err := unix.Send(w.socket, unsafe.Slice((*byte)(unsafe.Pointer(&set)), kernelSigsetSize), unix.MSG_NOSIGNAL); err != nil {
		return false
	}
	var errno [1]byte
	n, _ := unix.Read(w.socket, errno[:])
	return n == 1 && errno[0] == 0
}

func (w *witness) stop() {
	if w != nil {
		_ = unix.Close(w.socket)
		_ = unix.Kill(w.pid, unix.SIGKILL) // in case it is stopped
		_, _ = unix.Wait4(w.pid, nil, 0, nil)
	}
}
