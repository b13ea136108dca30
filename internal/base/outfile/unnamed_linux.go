package outfile

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// openUnnamed makes a file in dir that vanishes with the process unless it is linked.
// It returns nil where the file system cannot, or /proc is missing.
func openUnnamed(dir string) *os.File {
	f, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o666)
	if err != nil {
		return nil
	}
	if _, err := os.Stat(procPath(int(f.Fd()))); err != nil {
		f.Close()
		return nil
	}
	return f
}

func link(f *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(int(f.Fd())), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
