package loader

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/mounts"
)

// maxWatches leaves most of the user's quota to the user's programs.
const maxWatches = 1024

// watch is inotify's number for a file. Zero is none.
type watch int32

// writeWatcher hears of writes to files. Unlike a descriptor, a watch keeps no file from being freed or unmounted.
type writeWatcher struct {
	fd        int
	unwritten map[watch]bool // nil until fd is open
}

// add returns 0 if it cannot be sure to hear of every write.
func (w *writeWatcher) add(file *os.File) watch {
	if w.drain(); !isLocal(file) || len(w.unwritten) >= maxWatches {
		return 0
	}
	if w.unwritten == nil {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return 0
		}
		w.fd, w.unwritten = fd, map[watch]bool{}
	}
	// A write through a mapping shows only when the file is closed.
	id, err := unix.InotifyAddWatch(w.fd, mounts.Name(file), unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_ONESHOT)
	if err != nil {
		return 0
	}
	w.unwritten[watch(id)] = true
	return watch(id)
}

// none reports whether a file has not been written since it was added. It may have been deleted.
func (w *writeWatcher) none(id watch) bool {
	w.drain()
	return w.unwritten[id]
}

func (w *writeWatcher) drain() {
	var events [64 * unix.SizeofInotifyEvent]byte // those of a file have no name
	for w.unwritten != nil {
		n, _ := unix.Read(w.fd, events[:])
		if n <= 0 {
			return
		}
		for e := events[:n]; len(e) >= unix.SizeofInotifyEvent; e = e[unix.SizeofInotifyEvent:] {
			switch id, mask := watch(binary.NativeEndian.Uint32(e)), binary.NativeEndian.Uint32(e[4:]); mask {
			case unix.IN_IGNORED: // all that a deletion says
			case unix.IN_Q_OVERFLOW:
				clear(w.unwritten)
			default:
				delete(w.unwritten, id)
			}
		}
	}
}

func (w *writeWatcher) remove(id watch) {
	if w.unwritten[id] {
		delete(w.unwritten, id)
		_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // a deleted file's is gone already
	}
}

func (w *writeWatcher) close() {
	if w.unwritten != nil {
		w.unwritten = nil
		_ = unix.Close(w.fd)
	}
}
