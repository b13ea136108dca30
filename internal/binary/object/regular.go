package object

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ErrNotRegular reports a folder, a device or a pipe where a binary should be.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens a file for reading, and refuses anything that could block or that
// reacts to being opened, such as a FIFO or a device. It is for every path that a file or a process states.
func OpenRegular(path string) (*os.File, error) { return openRegular(path) }

func notRegular(path string) error { return fmt.Errorf("%s: %w", path, ErrNotRegular) }

// lookAndOpen is the portable way. What is swapped in between the two steps is opened, but never read.
func lookAndOpen(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, notRegular(path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, notRegular(path)
	}
	return file, nil
}
