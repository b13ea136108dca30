//go:build linux

package mounts

import (
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	// diskShare keeps copies to a quarter of a disk's free space, which the target may need.
	diskShare    = 4
	memoryBudget = 256 << 20
)

// room counts the bytes that copies take up.
type room struct{ used atomic.Int64 }

var onDisk, inMemory room

func (r *room) take(size, limit int64) bool {
	if r.used.Add(size) > limit {
		r.free(size)
		return false
	}
	return true
}

func (r *room) free(size int64) {
	if r != nil {
		r.used.Add(-size)
	}
}

// newScratch returns a file without a name, on a disk if possible, or nil if there is no room.
func newScratch(size int64) (*os.File, *room) {
	cache, _ := os.UserCacheDir()
	for _, dir := range []string{os.TempDir(), "/var/tmp", cache} {
		file := createNameless(dir)
		if file == nil {
			continue
		}
		var system unix.Statfs_t
		if Stands(file) && unix.Fstatfs(int(file.Fd()), &system) == nil && !isMemory(&system) {
			free := int64(system.Bavail) * int64(system.Bsize) //nolint:unconvert // it has 32 bits on some machines
			if onDisk.take(size, (free+onDisk.used.Load())/diskShare) {
				return file, &onDisk
			}
		}
		file.Close()
	}
	if !inMemory.take(size, memoryBudget) {
		return nil, nil
	}
	fd, err := unix.MemfdCreate("skink", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, &inMemory
	}
	return os.NewFile(uintptr(fd), "scratch"), &inMemory
}

func createNameless(dir string) *os.File {
	file, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_RDWR, 0o600)
	if err != nil && dir != "" { // not every file system can
		if file, err = os.CreateTemp(dir, ".skink-"); err == nil {
			_ = os.Remove(file.Name())
		}
	}
	return file
}

func isMemory(system *unix.Statfs_t) bool {
	return uint32(system.Type) == unix.TMPFS_MAGIC || uint32(system.Type) == unix.RAMFS_MAGIC
}
