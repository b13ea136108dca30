//go:build linux

package inherit

import (
	"errors"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// child holds what the child needs, since it cannot allocate.
type child struct {
	path      *byte
	args, env **byte
	keep      []int
	failure   uintptr // the pipe that takes exec's errno
}

// ForkExec starts a program with the ignored and blocked signals, the closed standard
// descriptors and the limit on open files that this process was started with.
//
// It forks on the calling thread, and returns once the exec is under way; if that fails, the
// error is its syscall.Errno. The program gets every descriptor that lacks close-on-exec, and
// those in keep, under their own numbers. It may be called during package initialisation.
func ForkExec(path string, args, env []string, keep ...int) (pid int, err error) {
	cPath, pathErr := syscall.BytePtrFromString(path)
	cArgs, argsErr := syscall.SlicePtrFromStrings(args)
	cEnv, envErr := syscall.SlicePtrFromStrings(env)
	if pathErr != nil || argsErr != nil || envErr != nil {
		return 0, syscall.EINVAL
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(pipe[0]) }()

	runtime.LockOSThread()
	pid, errno := fork(&child{cPath, &cArgs[0], &cEnv[0], keep, uintptr(pipe[1])})
	runtime.UnlockOSThread()
	_ = unix.Close(pipe[1])
	if errno != 0 {
		return 0, errno
	}
	if errno = readFailure(pipe[0]); errno != 0 {
		reap(pid)
		return 0, errno
	}
	return pid, nil
}

// fork never returns in the child. Signals are blocked so that none of Go's handlers runs there.
//
//go:nosplit
//go:norace
func fork(c *child) (int, syscall.Errno) {
	all, usual := ^uint64(0), uint64(0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&all)), uintptr(unsafe.Pointer(&usual)), sigsetSize, 0, 0)
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&usual)), 0, sigsetSize, 0, 0)
		return int(pid), errno
	}
	for _, fd := range c.keep {
		_, _, _ = syscall.RawSyscall6(unix.SYS_FCNTL, uintptr(fd), unix.F_SETFD, 0, 0, 0, 0)
	}
	restore()
	_, _, errno = syscall.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(c.path)), uintptr(unsafe.Pointer(c.args)), uintptr(unsafe.Pointer(c.env)), 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, c.failure, uintptr(unsafe.Pointer(&errno)), unsafe.Sizeof(errno), 0, 0, 0)
	for {
		const cannotRun = 127
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, cannotRun, 0, 0, 0, 0, 0)
	}
}

// readFailure returns 0 if exec has closed the pipe.
func readFailure(pipe int) (errno syscall.Errno) {
	for {
		_, err := unix.Read(pipe, unsafe.Slice((*byte)(unsafe.Pointer(&errno)), unsafe.Sizeof(errno)))
		if !errors.Is(err, unix.EINTR) {
			return errno
		}
	}
}

func reap(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
