package loader

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/mounts"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	// A held namespace keeps its file systems mounted, so it is let go soon after its last known process.
	reviewPeriod = 100 * time.Millisecond
	maxRoots     = 256
	// keptWitnesses is how many of the latest threads are remembered, besides the oldest that lives.
	keptWitnesses = 16
)

// rootID tells one view of the file system from another.
type rootID struct {
	namespace     string
	device, inode uint64
	path          string // by which a chroot is found again
}

func rootIDOf(tid int) (rootID, error) {
	version, err := versionOf(os.Stat(procfs.Path(tid, "root")))
	if err != nil {
		return rootID{}, err
	}
	namespace, _ := os.Readlink(procfs.Path(tid, "ns/mnt")) // a kernel may have no namespaces
	path, err := os.Readlink(procfs.Path(tid, "root"))
	return rootID{namespace, version.device, version.inode, path}, err
}

// root is the root folder of a container or chroot. It stays usable for a
// while after its processes have gone, since their mappings reach skink late.
type root struct {
	id        rootID
	dir       *mounts.Folder
	witnesses []int         // threads that were seen in it, oldest first
	emptied   time.Duration // when the last of them was found gone
}

// roots holds the roots that differ from skink's own.
type roots struct {
	own      rootID
	mu       sync.Mutex
	held     []*root
	reviewed time.Duration
}

func holdRoot(id rootID, tid int) (*root, error) {
	dir, err := os.OpenFile(procfs.Path(tid, "root"), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &root{id: id, dir: mounts.HoldRoot(dir, tid), witnesses: []int{tid}}, nil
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
	r, err := holdRoot(id, tid)
	if err != nil {
		return nil, err
	}
	// After pivot_root, the old root is about to be unmounted.
	rs.releaseIf(func(old *root) bool { return old.id.namespace == id.namespace && old.dir.Displaced() })
	if len(rs.held) == maxRoots {
		oldest := rs.held[0]
		rs.releaseIf(func(r *root) bool { return r == oldest })
	}
	rs.held = append(rs.held, r)
	return r, nil
}

// Advance says that the mappings up to now have been loaded, so that the roots that were empty by then can go.
func (l *Live) Advance(now time.Duration) {
	rs := &l.roots
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if now-rs.reviewed < reviewPeriod {
		return
	}
	rs.reviewed = now
	rs.releaseIf(func(r *root) bool {
		if len(r.witnesses) == 0 {
			return now > r.emptied
		}
		i := slices.IndexFunc(r.witnesses, func(tid int) bool {
			id, _ := rootIDOf(tid)
			return id == r.id
		})
		if i < 0 {
			r.witnesses, r.emptied = nil, event.Now()
		} else {
			r.witnesses = r.witnesses[i:]
			r.witnesses = slices.Delete(r.witnesses, 1, max(len(r.witnesses)-keptWitnesses, 1))
		}
		return false
	})
}

// Close lets all roots go. The files that have been loaded stay usable.
func (l *Live) Close() {
	l.writes.close()
	l.roots.mu.Lock()
	defer l.roots.mu.Unlock()
	l.roots.releaseIf(func(*root) bool { return true })
}

func (rs *roots) releaseIf(done func(*root) bool) {
	rs.held = slices.DeleteFunc(rs.held, func(r *root) bool {
		if !done(r) {
			return false
		}
		r.dir.Close()
		return true
	})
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
	handle, err := r.dir.Open(path)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer handle.Close()
	use(mounts.Name(handle))
	return nil
}
