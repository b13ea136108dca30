package object

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// openRegular takes hold of what path leads to without opening it, and opens that very
// file once it is known to be harmless. So no rename can put a device in its place.
func openRegular(path string) (*os.File, error) {
	handle, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	held := int(handle.Fd())
	if info, err := handle.Stat(); err != nil || !info.Mode().IsRegular() || isKernelInterface(held) {
		return nil, notRegular(path)
	}
	// Without O_NONBLOCK the file's owner could hold the open up with a lease.
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(held), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) { // there is no /proc
		return lookAndOpen(path)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// isKernelInterface reports whether a file only passes for a regular one. Reading /proc/kmsg
// or trace_pipe waits and takes data away, and mapping a file in /sys reaches hardware.
func isKernelInterface(fd int) bool {
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC:
		return true
	}
	return false
}
