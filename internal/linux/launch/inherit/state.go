//go:build linux

// Package inherit starts a program with the state that this process was started with.
//
// Before any Go code runs, the runtime installs handlers over ignored signals, unblocks
// others, and opens /dev/null on closed standard descriptors, where nothing tells it from a
// real one. Then package syscall raises the limit on open files. So the state is captured
// ahead of the runtime: by the hook in early_linux_*.s, or with cgo by a C constructor.
package inherit

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	lastSignal = 64
	sigsetSize = 8
	sigIgn     = 1
)

// state is what exec would pass on and Go changes.
type state struct {
	captured         bool
	ignored, blocked uint64 // bit 0 is signal 1
	closed           [3]bool
	openFiles        unix.Rlimit
}

// atStart has no initialiser, which would run after the capture.
var atStart state

// sigaction has room for the kernel's struct of that name on any architecture.
type sigaction struct {
	handler uintptr
	_       [3]uint64
}

// An architecture without a hook passes on what the runtime has left.
func init() {
	if !atStart.captured {
		capture()
	}
}

// capture runs before there is a runtime, so it may make only raw system calls.
//
//go:nosplit
//go:norace
func capture() {
	for sig := uintptr(1); sig <= lastSignal; sig++ {
		var action sigaction
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, sig, 0, uintptr(unsafe.Pointer(&action)), sigsetSize, 0, 0)
		if action.handler == sigIgn {
			atStart.ignored |= 1 << (sig - 1)
		}
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_BLOCK, 0, uintptr(unsafe.Pointer(&atStart.blocked)), sigsetSize, 0, 0)
	for fd := range len(atStart.closed) {
		_, _, errno := syscall.RawSyscall6(unix.SYS_FCNTL, uintptr(fd), unix.F_GETFD, 0, 0, 0, 0)
		atStart.closed[fd] = errno == unix.EBADF
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, 0, uintptr(unsafe.Pointer(&atStart.openFiles)), 0, 0)
	atStart.captured = true
}

// restore runs in a child that has no runtime behind it and has every signal blocked.
//
//go:nosplit
//go:norace
func restore() {
	for sig := uintptr(1); sig <= lastSignal; sig++ {
		action := sigaction{handler: uintptr(atStart.ignored >> (sig - 1) & sigIgn)}
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, sig, uintptr(unsafe.Pointer(&action)), 0, sigsetSize, 0, 0)
	}
	for fd := range len(atStart.closed) {
		if atStart.closed[fd] {
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0, 0, 0)
		}
	}
	if atStart.openFiles.Max != 0 { // or a seccomp filter refused to tell
		_, _, _ = syscall.RawSyscall6(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&atStart.openFiles)), 0, 0, 0)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&atStart.blocked)), 0, sigsetSize, 0, 0)
}
