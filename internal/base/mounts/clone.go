//go:build linux

package mounts

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const cloneFlags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH

// openOnClone opens a file by way of a private clone of its mount, which leaves the original free to be
// unmounted. That takes Linux 5.2 and the right to mount in the file's namespace; it returns nil otherwise.
//
// A clone keeps the file system itself alive. So one that may have data to write out gets none:
// umount would return before the data is on the device, and it is better that it fails.
func openOnClone(file *os.File) *os.File {
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil ||
		!isMemory(&system) && system.Flags&unix.ST_RDONLY == 0 && uint32(system.Type) != unix.OVERLAYFS_SUPER_MAGIC {
		return nil
	}
	var clone *os.File
	if fd, err := unix.OpenTree(int(file.Fd()), "", cloneFlags); err == nil {
		clone = os.NewFile(uintptr(fd), file.Name())
	} else if clone = cloneInItsNamespace(file); clone == nil {
		return nil
	}
	defer clone.Close()
	return reopen(clone, unix.O_RDONLY)
}

// cloneInItsNamespace needs a child, since a process with threads can enter no user namespace.
func cloneInItsNamespace(file *os.File) *os.File {
	namespace := anchors.namespaceOf(file)
	if namespace == nil {
		return nil
	}
	defer namespace.Close()
	owner, err := unix.IoctlRetInt(int(namespace.Fd()), unix.NS_GET_USERNS)
	if err != nil {
		return nil
	}
	result := os.NewFile(uintptr(owner), file.Name())
	runtime.LockOSThread()
	pid, errno := forkCloner(file.Fd(), namespace.Fd(), uintptr(owner))
	runtime.UnlockOSThread()
	for errno == 0 {
		if _, err := unix.Wait4(pid, nil, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if identify(result) != identify(file) {
		result.Close()
		return nil
	}
	return result
}

// forkCloner never returns in the child, which has no Go runtime behind it. The child
// shares skink's descriptors, and puts the clone in the place of owner.
//
//go:nosplit
//go:norace
func forkCloner(file, namespace, owner uintptr) (int, syscall.Errno) {
	const sigsetSize = 8
	all, usual, noPath := ^uint64(0), uint64(0), byte(0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&all)), uintptr(unsafe.Pointer(&usual)), sigsetSize, 0, 0)
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES, 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&usual)), 0, sigsetSize, 0, 0)
		return int(pid), errno
	}
	if _, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, namespace, unix.CLONE_NEWNS, 0, 0, 0, 0); errno != 0 {
		// A user has the right in a user namespace of their own.
		_, _, _ = syscall.RawSyscall6(unix.SYS_SETNS, owner, unix.CLONE_NEWUSER, 0, 0, 0, 0)
		_, _, _ = syscall.RawSyscall6(unix.SYS_SETNS, namespace, unix.CLONE_NEWNS, 0, 0, 0, 0)
	}
	if clone, _, errno := syscall.RawSyscall6(unix.SYS_OPEN_TREE, file, uintptr(unsafe.Pointer(&noPath)), cloneFlags, 0, 0, 0); errno == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_DUP3, clone, owner, unix.O_CLOEXEC, 0, 0, 0)
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, clone, 0, 0, 0, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
