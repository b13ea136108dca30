//go:build linux

package tracer

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// file is one of a thread's descriptors.
type file struct {
	event.Task
	fd int
}

type fileKind uint8

const (
	otherFile fileKind = iota // the kernel finishes a transfer on it, or nothing is known of it
	pipeFile
	socketFile
	endlessDevice // such as /dev/zero and /dev/urandom
	otherDevice
)

func (f file) path() string { return procfs.Path(f.TID, "fd/"+strconv.Itoa(f.fd)) }

func (f file) name() string {
	name, _ := os.Readlink(f.path())
	return name
}

func (f file) kind() fileKind {
	var about unix.Statx_t
	// A file system's server is not asked, since it may be the very process that is stopped.
	if unix.Statx(unix.AT_FDCWD, f.path(), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &about) != nil {
		return otherFile
	}
	const memory, zero, full, random, urandom = 1, 5, 7, 8, 9 // the kernel's devices.txt
	switch minor := about.Rdev_minor; about.Mode & unix.S_IFMT {
	case unix.S_IFIFO:
		return pipeFile
	case unix.S_IFSOCK:
		return socketFile
	case unix.S_IFCHR:
		if about.Rdev_major == memory && (minor == zero || minor == full || minor == random || minor == urandom) {
			return endlessDevice
		}
		return otherDevice
	}
	return otherFile
}

func (f file) blocks() bool {
	text, err := os.ReadFile(procfs.Path(f.TID, "fdinfo/"+strconv.Itoa(f.fd)))
	return err == nil && procfs.Status(text).Number("flags", 8)&unix.O_NONBLOCK == 0
}

// ask calls question with a copy of the descriptor, where that can be had: from Linux 5.6, and not in every container.
func (f file) ask(question func(fd int)) {
	process, err := unix.PidfdOpen(f.PID, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(process) }()
	if fd, err := unix.PidfdGetfd(process, f.fd, 0); err == nil {
		question(fd)
		_ = unix.Close(fd)
	}
}

// option returns a socket's option, or 0.
func (f file) option(name int) (value int) {
	f.ask(func(fd int) { value, _ = unix.GetsockoptInt(fd, unix.SOL_SOCKET, name) })
	return value
}

func (f file) timeout(option int) (limit time.Duration, ok bool) {
	if f.kind() == socketFile { // closing a copy of another file could flush it
		f.ask(func(fd int) {
			if timeout, err := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, option); err == nil {
				limit = time.Duration(timeout.Nano())
			}
		})
	}
	return limit, limit > 0
}

// isStream reports whether a socket has no boundaries between messages.
func (f file) isStream() bool {
	if kind := f.option(unix.SO_TYPE); kind != 0 {
		return kind == unix.SOCK_STREAM
	}
	protocol := f.protocol()
	return strings.Contains(protocol, "TCP") || strings.HasPrefix(protocol, "UNIX-STREAM")
}

func (f file) isLocalSocket() bool { return strings.HasPrefix(f.protocol(), "UNIX") }

func (f file) protocol() string {
	var room [32]byte
	n, _ := unix.Getxattr(f.path(), "system.sockprotoname", room[:])
	return string(room[:max(n, 0)])
}

// hasFailed reports whether a socket has an error in store, which a further call would take from the program's next one.
func (f file) hasFailed() (failed bool) {
	f.ask(func(fd int) {
		state := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(state, 0)
		failed = state[0].Revents&unix.POLLERR != 0
	})
	return failed
}

func (f file) canBeAsked() (can bool) {
	f.ask(func(int) { can = true })
	return can
}

func (f file) isTerminal() bool {
	name := f.name()
	return strings.HasPrefix(name, "/dev/pts/") || strings.HasPrefix(name, "/dev/tty") || name == "/dev/ptmx" || name == "/dev/console"
}

// leastRead returns how many bytes a read of a terminal waits for.
func (f file) leastRead() (least uint64) {
	if strings.HasSuffix(f.name(), "ptmx") {
		return 0 // the settings are those of the other side
	}
	f.ask(func(fd int) {
		if mode, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil && mode.Lflag&unix.ICANON == 0 && mode.Cc[unix.VTIME] == 0 {
			least = uint64(mode.Cc[unix.VMIN])
		}
	})
	return least
}
