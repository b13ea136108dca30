//go:build linux

package mounts

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Folder is a folder of some process's. It outlives that process, and no rename redirects it.
//
// If its mount could be unmounted, what is held is the top of the process's mount namespace, and
// the folder is looked for from there. It is then lost when it is renamed or unmounted.
type Folder struct {
	path string // from anchor; empty if that is the folder itself
	id   fileID

	mu        sync.RWMutex
	anchor    *os.File // nil once closed
	namespace *os.File // without it, the mounts below anchor would go with the last process
}

// HoldRoot takes over dir, which thread tid can reach, for looking up paths of any depth.
func HoldRoot(dir *os.File, tid int) *Folder {
	f := &Folder{anchor: dir, id: identify(dir)}
	if !Stands(dir) {
		f.moveAnchorToTop()
	}
	if !Stands(f.anchor) || standing.Load() == nil {
		f.namespace, _ = os.Open("/proc/" + strconv.Itoa(tid) + "/ns/mnt")
		anchors.add(f)
	}
	return f
}

// Hold is HoldRoot for a folder of which only the entries matter, and not what is mounted below it.
func Hold(dir *os.File, tid int) *Folder {
	if twin := standingTwin(dir, unix.O_PATH); twin != nil {
		dir.Close()
		dir = twin
	}
	return HoldRoot(dir, tid)
}

// moveAnchorToTop does nothing if no path leads back from there.
func (f *Folder) moveAnchorToTop() {
	top, path := topAbove(f.anchor), pathOf(f.anchor)
	if found, err := resolve(top, path); err == nil {
		if identify(found) == f.id && mountOf(found) == mountOf(f.anchor) {
			f.anchor, top, f.path = top, f.anchor, path
		}
		found.Close()
	}
	top.Close()
}

// topAbove climbs past a chroot too, since that is not skink's.
func topAbove(dir *os.File) *os.File {
	top := reopen(dir, unix.O_PATH)
	for range strings.Count(pathOf(dir), "/") {
		above, _ := openAt(top, "..", 0)
		top.Close()
		top = above
	}
	return top
}

// Open returns a handle, which does not open the file itself, of what path leads to with the folder
// as the root. So a FIFO or a device is safe, and no link leads outside. Close it soon.
func (f *Folder) Open(path string) (*os.File, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	dir := f.anchor
	if dir == nil {
		return nil, os.ErrNotExist
	}
	if f.path != "" {
		dir, _ = resolve(f.anchor, f.path)
		defer dir.Close()
		if identify(dir) != f.id {
			return nil, os.ErrNotExist
		}
	}
	return resolve(dir, path)
}

// Displaced reports whether pivot_root has made the top that is held into a mount like any other.
func (f *Folder) Displaced() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.path != "" && pathOf(f.anchor) != "/"
}

// Close lets the folder go.
func (f *Folder) Close() {
	anchors.remove(f)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.anchor.Close()
	f.namespace.Close()
	f.anchor, f.namespace = nil, nil
}

func resolve(root *os.File, path string) (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	switch fd, err := unix.Openat2(int(root.Fd()), path, &how); {
	case err == nil:
		return os.NewFile(uintptr(fd), path), nil
	case !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EAGAIN):
		return nil, err
	}
	// Before Linux 5.6, follow no link at all. A mapping's path has none.
	file, err := openAt(root, ".", 0)
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" && name != ".." {
			parent := file
			file, err = openAt(parent, name, unix.O_NOFOLLOW)
			parent.Close()
		}
	}
	return file, err
}

func openAt(dir *os.File, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
