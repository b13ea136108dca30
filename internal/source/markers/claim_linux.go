package markers

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/markers/wire"
)

const (
	ringLink = "/memfd:" + wire.FileName + " (deleted)"
	maxFiles = 1 << 16 // of a process, that are searched
)

var errClaimed = errors.New("another recorder is reading them")

// Search passes on each ring among a process's open files, or why it cannot be read.
func Search(pid int, pass func(*Ring, error)) {
	dir, err := os.Open(procfs.Path(pid, "fd"))
	if err != nil {
		return // it has ended, or is not ours to look into
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxFiles)
	var link [len(ringLink) + 1]byte
	for _, name := range names {
		if n, err := unix.Readlinkat(int(dir.Fd()), name, link[:]); err != nil || string(link[:n]) != ringLink {
			continue
		}
		// A forked child holds its parent's ring too.
		if ring, err := claim(dir.Name()+"/"+name, pid, InnerID(pid)); !errors.Is(err, errNoRing) {
			pass(ring, err)
		}
	}
}

// claim maps a ring, if its header names innerPID or that is 0.
func claim(path string, pid, innerPID int) (*Ring, error) {
	fd, size, err := openSealed(path)
	if err != nil {
		return nil, errNoRing
	}
	defer func() { _ = unix.Close(fd) }()
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("cannot map their ring: %w", err)
	}
	unmap := func() { _ = unix.Munmap(memory) }
	_ = unix.Madvise(memory, unix.MADV_DONTFORK)
	ring, err := newRing(memory)
	switch {
	case err != nil:
	case innerPID != 0 && ring.InnerPID != innerPID:
		err = errNoRing
	case unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil: // it lasts as long as the mapping, so it ends with a recorder that is killed
		err = errClaimed
	default:
		ring.PID, ring.unmap, ring.ahead = pid, unmap, event.ClockAhead(pid)
		return ring, nil
	}
	unmap()
	return nil, err
}

// openSealed opens a file that a program chose, only if it is memory of a ring's size that cannot shrink.
// The mere opening of another, such as a device, could do harm.
func openSealed(path string) (fd, size int, err error) {
	handle, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = unix.Close(handle) }()
	var file unix.Stat_t
	var system unix.Statfs_t
	if link, _ := os.Readlink(ownFile(handle)); link != ringLink ||
		unix.Fstat(handle, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG ||
		unix.Fstatfs(handle, &system) != nil || system.Type != unix.TMPFS_MAGIC {
		return 0, 0, errNoRing
	}
	if fd, err = unix.Open(ownFile(handle), unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
		return 0, 0, err
	}
	// The size counts only if it is read after the seals.
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || seals&unix.F_SEAL_SHRINK == 0 ||
		unix.Fstat(fd, &file) != nil || file.Size < wire.HeaderBytes+4*minWords || file.Size > wire.HeaderBytes+4*maxWords {
		_ = unix.Close(fd)
		return 0, 0, errNoRing
	}
	return fd, int(file.Size), nil
}

func ownFile(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// InnerID returns the ID by which a thread knows itself in its PID namespace, or -1 if it has gone.
func InnerID(tid int) int {
	status := string(procfs.ReadStatus(tid))
	if status == "" {
		return -1
	}
	_, line, found := strings.Cut(status, "\nNSpid:")
	if !found {
		return tid
	}
	line, _, _ = strings.Cut(line, "\n")
	id, _ := strconv.Atoi(line[strings.LastIndexByte(line, '\t')+1:])
	return id
}
