//go:build linux

package perfevent

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The runtime keeps these two linkable; see go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// sleep waits until a file is ready, the time is up or a signal comes.
//
// It tells the runtime that the call will block. After an ordinary call the
// runtime's monitor wakes some sixty times to find that out, which costs more
// than the samples do, and whose timers can interrupt the target.
//
//go:nosplit
//go:norace
func sleep(files []unix.PollFd, timeout *unix.Timespec) {
	first, count := unsafe.Pointer(unsafe.SliceData(files)), uintptr(len(files))
	entersyscallblock()
	_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(first), count, uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	exitsyscall()
}
