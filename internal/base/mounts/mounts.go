//go:build linux

// Package mounts holds files and folders without keeping their file systems from being unmounted.
//
// An open or mapped file makes umount fail, and keeps the device in use even in a namespace
// that has gone. So a mapping is moved onto a copy, and a folder is found again for each use.
// Standing mounts, which nobody unmounts while skink runs, are held as usual. The package
// is safe for concurrent use.
package mounts

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

type mountID int

// standingMounts are the system's own, and those that skink is using in any case.
type standingMounts struct {
	ids     []mountID
	devices []uint64
}

// standing is nil while every mount counts as standing.
var standing atomic.Pointer[standingMounts]

// Spare makes the package spare mounts, until stop is called.
func Spare() (stop func()) {
	home, _ := os.UserHomeDir()
	cache, _ := os.UserCacheDir()
	var s standingMounts
	for _, path := range []string{"/", "/usr", "/nix/store", "/tmp", "/var/tmp", ".", "/proc/self/exe", home, cache} {
		if file, err := os.OpenFile(path, unix.O_PATH, 0); err == nil {
			s.ids, s.devices = append(s.ids, mountOf(file)), append(s.devices, identify(file).device)
			file.Close()
		}
	}
	standing.Store(&s)
	return func() { standing.Store(nil) }
}

// Stands reports whether a file is on a standing mount.
func Stands(file *os.File) bool {
	s := standing.Load()
	return s == nil || slices.Contains(s.ids, mountOf(file))
}

// Keep returns a way to a file that can stay open for as long as its process lives: the
// file itself, or another opening of it, or nil if there is none.
func Keep(file *os.File) *os.File {
	if Stands(file) || anchors.has(mountOf(file)) {
		return file
	}
	if twin := standingTwin(file, unix.O_RDONLY); twin != nil {
		return twin
	}
	return openOnClone(file)
}

// standingTwin opens the same file by way of a standing mount, if its path leads there too,
// as it does from a namespace that is a copy of skink's. It returns nil otherwise.
func standingTwin(file *os.File, flags int) *os.File {
	s, id := standing.Load(), identify(file)
	if s == nil || !slices.Contains(s.devices, id.device) {
		return nil
	}
	found, err := os.OpenFile(pathOf(file), unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer found.Close()
	if identify(found) != id || !Stands(found) {
		return nil
	}
	return reopen(found, flags)
}

// fileID tells a file from any other, by whatever mount it is reached.
type fileID struct{ device, inode uint64 }

func identify(file *os.File) fileID {
	var stat unix.Stat_t
	_ = unix.Fstat(int(file.Fd()), &stat)
	return fileID{stat.Dev, stat.Ino}
}

// mountOf returns 0 for all files if there is no /proc.
func mountOf(file *os.File) mountID {
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(int(file.Fd())))
	_, line, _ := bytes.Cut(info, []byte("mnt_id:\t"))
	line, _, _ = bytes.Cut(line, []byte("\n"))
	id, _ := strconv.Atoi(string(line))
	return mountID(id)
}

// Name returns a name that leads to an open file, and to no other.
func Name(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// pathOf counts from skink's root, or else from the top of the file's namespace.
func pathOf(file *os.File) string {
	path, _ := os.Readlink(Name(file))
	return path
}

// reopen returns nil if it fails. It does not wait for a lease.
func reopen(file *os.File, flags int) *os.File {
	fd, err := unix.Open(Name(file), flags|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), file.Name())
}
