package process

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/procfs"
)

const (
	// A held namespace keeps its file systems mounted, so it is let go soon after its last known process.
	rootGrace = 2 * time.Second
	maxRoots  = 256
)

// rootID tells one view of the file system from another.
type rootID struct {
	namespace     string
	device, inode uint64
}

func rootIDOf(tid int) (rootID, error) {
	version, err := versionOf(os.Stat(procfs.Path(tid, "root")))
	if err != nil {
		return rootID{}, err
	}
	namespace, _ := os.Readlink(procfs.Path(tid, "ns/mnt")) // a kernel may have no namespaces
	return rootID{namespace, version.device, version.inode}, nil
}

// root is the root folder of a container or chroot. It stays usable for a
// while after its processes have gone, since their mappings reach skink late.
type root struct {
	id        rootID
	dir       *os.File
	namespace *os.File // without it, the mounts below dir would go with the last process
	witnesses []int    // threads that were seen in it, oldest first
}

// roots holds the roots that differ from skink's own.
type roots struct {
	own  rootID
	mu   sync.Mutex
	held []*root
}

// of returns a thread's root, which is nil if it is skink's own. It fails if the thread has gone.
func (rs *roots) of(tid int) (*root, error) {
	id, err := rootIDOf(tid)
	if err != nil || id == rs.own {
		return nil, err
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if i := slices.IndexFunc(rs.held, func(r *root) bool { return r.id == id }); i >= 0 {
		r := rs.held[i]
		if n := len(r.witnesses); n == 0 || r.witnesses[n-1] != tid {
			r.witnesses = append(r.witnesses, tid)
		}
		return r, nil
	}
	r := &root{id: id, witnesses: []int{tid}}
	if r.dir, err = os.OpenFile(procfs.Path(tid, "root"), unix.O_PATH|unix.O_DIRECTORY, 0); err != nil {
		return nil, err
	}
	r.namespace, _ = os.Open(procfs.Path(tid, "ns/mnt"))
	if len(rs.held) == maxRoots {
		rs.release(rs.held[0])
	}
	rs.held = append(rs.held, r)
	time.AfterFunc(rootGrace, func() { rs.review(r) })
	return r, nil
}

// review lets a root go if it has been empty since the last review.
func (rs *roots) review(r *root) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(r.witnesses) == 0 {
		rs.release(r)
		return
	}
	i := slices.IndexFunc(r.witnesses, func(tid int) bool {
		id, _ := rootIDOf(tid)
		return id == r.id
	})
	if i < 0 {
		r.witnesses = nil
	} else {
		r.witnesses = []int{r.witnesses[i]}
	}
	time.AfterFunc(rootGrace, func() { rs.review(r) })
}

func (rs *roots) release(r *root) {
	rs.held = slices.DeleteFunc(rs.held, func(other *root) bool { return other == r })
	r.witnesses = nil
	r.dir.Close()
	r.namespace.Close()
}

func (rs *roots) newestFirst() []*root {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	list := slices.Clone(rs.held)
	slices.Reverse(list)
	return list
}

// visit calls use with a name for the file that path leads to inside the root.
// The file is not opened, so a FIFO or a device is safe, and no link leads out of the root.
func (r *root) visit(path string, use func(name string)) error {
	dir, err := r.dir.SyscallConn()
	if err != nil {
		return err
	}
	var fd int
	if closed := dir.Control(func(dir uintptr) { fd, err = resolveIn(int(dir), path) }); closed != nil {
		return os.ErrNotExist
	}
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	use("/proc/self/fd/" + strconv.Itoa(fd))
	return nil
}

func resolveIn(dir int, path string) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	fd, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	if !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EAGAIN) {
		return fd, err
	}
	// Before Linux 5.6, follow no link at all. A mapping's path has none.
	fd, err = unix.Openat(dir, ".", flags, 0)
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" && name != ".." {
			parent := fd
			fd, err = unix.Openat(parent, name, flags|unix.O_NOFOLLOW, 0)
			_ = unix.Close(parent)
		}
	}
	return fd, err
}
