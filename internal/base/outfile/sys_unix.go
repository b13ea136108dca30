//go:build unix

package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// descriptor reports whether a resolved path names a descriptor of this process, as /dev/stdout does.
func descriptor(path string) (int, bool) {
	dir, name := filepath.Split(path)
	fd, err := strconv.Atoi(name)
	own, _ := os.Readlink("/proc/self")
	return fd, err == nil && (dir == "/dev/fd/" || dir == "/proc/"+own+"/fd/")
}

// duplicate shares the descriptor's position, which opening it again would not: the shell's >> keeps working.
func duplicate(fd int, name string) (*os.File, error) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, errors.New("it is not open for writing")
	}
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(dup), name), nil
}

// openStream opens a device or a pipe. For a FIFO that has no reader yet it returns nil, rather than wait.
func openStream(path string, was fs.FileInfo) (*os.File, error) {
	if now, err := os.Stat(path); err == nil && !isSame(was, now) {
		return nil, errReplaced
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		if errors.Is(err, unix.ENXIO) && was.Mode()&fs.ModeNamedPipe != 0 {
			return nil, nil
		}
		return nil, err
	}
	if err := unix.SetNonblock(fd, false); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	if now, err := file.Stat(); err != nil || !isSame(was, now) {
		file.Close()
		return nil, errReplaced
	}
	return file, nil
}

// isSame compares the kinds too, since a new file may get the number of one that was just removed.
func isSame(a, b fs.FileInfo) bool { return os.SameFile(a, b) && a.Mode().Type() == b.Mode().Type() }

// checkReplaceable refuses a write-protected file, which a rename would replace
// all the same, and another user's file in a folder like /tmp, which it would not.
func checkReplaceable(path string, file fs.FileInfo) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return err
	}
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	owns := func(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
	if dir.Mode()&fs.ModeSticky != 0 && os.Geteuid() != 0 && !owns(file) && !owns(dir) {
		return syscall.EPERM
	}
	return nil
}
