package loader

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/mounts"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	maxUnpacked   = 64
	maxSubfolders = 64
	maxListed     = 1024 // entries of one folder
	sweepPeriod   = 250 * time.Millisecond
	// deletedGrace is how long the news of a deleted file's mapping may take to arrive.
	deletedGrace = 2 * time.Second
)

// Unpacked holds on to the binaries that appear in some folders. A program that unpacks a library deletes it
// within microseconds of mapping it, and only a privileged user can open it then. A nil Unpacked holds nothing.
type Unpacked struct {
	events *os.File
	// The watching goroutine alone uses these.
	folders    map[watch]string
	subfolders []watch // oldest first

	mu     sync.Mutex
	files  []*heldFile // oldest first
	closed bool
}

// heldFile has a handle that only names the file, which disturbs nobody who writes, locks or runs it.
type heldFile struct {
	*os.File
	inode    uint64
	isBinary bool
	deleted  time.Time
}

// NeedsUnpacked reports whether the kernel keeps skink from opening the deleted files that a process has mapped.
func NeedsUnpacked() bool {
	const folder = "/proc/self/map_files/"
	mapped, _ := os.ReadDir(folder)
	if len(mapped) == 0 {
		return true
	}
	_, err := os.Stat(folder + mapped[0].Name())
	return err != nil
}

// WatchUnpacking holds the libraries that lie in the folders, and the binaries that this user makes in them or in new folders below.
func WatchUnpacking(folders ...string) *Unpacked {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	u := &Unpacked{events: os.NewFile(uintptr(fd), "inotify"), folders: map[watch]string{}}
	for _, folder := range folders {
		if folder, err := filepath.Abs(folder); err == nil {
			u.watchFolder(folder, func(path string) {
				if name := filepath.Base(path); strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") {
					u.take(path, true)
				}
			})
		}
	}
	go u.listen()
	return u
}

// watchFolder calls found for what is in a folder already. It returns 0 if it adds no watch.
func (u *Unpacked) watchFolder(path string, found func(path string)) (id watch) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return 0
	}
	defer dir.Close()
	if !bearsHolding(dir) {
		return 0
	}
	u.control(func(fd int) {
		if n, err := unix.InotifyAddWatch(fd, mounts.Name(dir), unix.IN_CREATE); err == nil {
			id = watch(n)
		}
	})
	if id == 0 || u.folders[id] != "" {
		return 0
	}
	u.folders[id] = path
	names, _ := dir.Readdirnames(maxListed)
	for _, name := range names {
		found(filepath.Join(path, name))
	}
	return id
}

// bearsHolding reports whether a held file in a folder goes unnoticed. It would block umount, and NFS would rename it and not delete it.
func bearsHolding(dir *os.File) bool {
	var fs unix.Statfs_t
	_ = unix.Fstatfs(int(dir.Fd()), &fs)
	return (isLocal(dir) || uint32(fs.Type) == unix.OVERLAYFS_SUPER_MAGIC) && mounts.Stands(dir)
}

func (u *Unpacked) control(use func(fd int)) {
	if conn, err := u.events.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { use(int(fd)) }) // fails only after Close
	}
}

func (u *Unpacked) listen() {
	events := make([]byte, 16<<10)
	for due := time.Now().Add(sweepPeriod); ; {
		_ = u.events.SetReadDeadline(due)
		n, err := u.events.Read(events)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			if due = (time.Time{}); u.sweep(time.Now()) {
				due = time.Now().Add(sweepPeriod)
			}
		case err != nil:
			return
		case due.IsZero():
			due = time.Now().Add(sweepPeriod)
		}
		for e := events[:n]; len(e) >= unix.SizeofInotifyEvent; {
			id, mask := watch(binary.NativeEndian.Uint32(e)), binary.NativeEndian.Uint32(e[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(e[12:])
			if mask&unix.IN_IGNORED != 0 {
				delete(u.folders, id)
			} else if folder := u.folders[id]; folder != "" {
				u.takeNew(filepath.Join(folder, string(bytes.TrimRight(e[unix.SizeofInotifyEvent:end], "\x00"))))
			}
			e = e[end:]
		}
	}
}

func (u *Unpacked) takeNew(path string) { u.take(path, false) }

// take holds a file, or watches a new folder. What was there before may be any user's.
func (u *Unpacked) take(path string, wasThere bool) {
	handle, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	info, err := handle.Stat()
	wanted := err == nil && (wasThere || ownerOf(info) == os.Geteuid())
	if wanted && info.Mode().IsRegular() {
		version, _ := versionOf(info, nil)
		u.hold(&heldFile{File: handle, inode: version.inode})
		return
	}
	handle.Close()
	if !wanted || wasThere || !info.IsDir() {
		return
	}
	if id := u.watchFolder(path, u.takeNew); id != 0 {
		u.subfolders = append(u.subfolders, id)
	}
	if len(u.subfolders) > maxSubfolders {
		u.control(func(fd int) { _, _ = unix.InotifyRmWatch(fd, uint32(u.subfolders[0])) }) // a deleted folder's is gone already
		u.subfolders = u.subfolders[1:]
	}
}

func (u *Unpacked) hold(f *heldFile) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		f.Close()
		return
	}
	if len(u.files) == maxUnpacked {
		oldest := u.files[max(slices.IndexFunc(u.files, func(f *heldFile) bool { return !f.isBinary }), 0)]
		u.release(func(f *heldFile) bool { return f == oldest })
	}
	u.files = append(u.files, f)
}

// sweep lets go of what cannot be needed, so that deleted files free their space. It reports whether any file is left.
func (u *Unpacked) sweep(now time.Time) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.release(func(f *heldFile) bool {
		var stat unix.Stat_t
		if unix.Fstat(int(f.Fd()), &stat) != nil {
			return true
		}
		if stat.Nlink == 0 && f.deleted.IsZero() {
			f.deleted = now
		}
		if !f.isBinary && (stat.Size > 0 || stat.Nlink == 0) {
			if f.isBinary = isLoadable(f.File); !f.isBinary {
				return true
			}
		}
		return stat.Nlink == 0 && now.Sub(f.deleted) > deletedGrace
	})
	return len(u.files) > 0
}

func isLoadable(handle *os.File) bool {
	file, err := object.OpenRegular(mounts.Name(handle))
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, elf.EI_NIDENT+2)
	_, err = file.ReadAt(header, 0)
	kind := elf.Type(binary.LittleEndian.Uint16(header[elf.EI_NIDENT:]))
	return err == nil && bytes.HasPrefix(header, []byte(elf.ELFMAG)) && (kind == elf.ET_DYN || kind == elf.ET_EXEC)
}

func (u *Unpacked) release(done func(*heldFile) bool) {
	u.files = slices.DeleteFunc(u.files, func(f *heldFile) bool {
		if !done(f) {
			return false
		}
		f.Close()
		return true
	})
}

// find returns a handle of its own for a held file that has a mapping's inode number, or nil.
func (u *Unpacked) find(m *event.Map) *os.File {
	if u == nil {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, f := range u.files {
		if f.inode == m.Inode {
			if handle, err := os.OpenFile(mounts.Name(f.File), unix.O_PATH, 0); err == nil {
				return handle
			}
		}
	}
	return nil
}

// Close lets all files go. It may be called again.
func (u *Unpacked) Close() {
	if u == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.closed = true
	u.release(func(*heldFile) bool { return true })
	go u.events.Close() // the kernel takes its time
}
