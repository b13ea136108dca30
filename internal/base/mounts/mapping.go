//go:build linux

package mounts

import (
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapping is a file in memory. What backs it can change under its readers, since the bytes stay the same.
type mapping struct {
	path string
	size int64

	mu      sync.Mutex
	data    []byte // nil once released
	scratch *room  // set while a copy backs it
}

// Map maps a file for reading. Off a standing mount, the mapping soon moves to a copy, in the background.
func Map(file *os.File, size int) (data []byte, release func() error, err error) {
	stands := Stands(file)
	if !stands {
		if twin := standingTwin(file, unix.O_RDONLY); twin != nil {
			defer twin.Close()
			file, stands = twin, true
		}
	}
	if data, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE); err != nil {
		return nil, nil, err
	}
	_ = unix.Madvise(data, unix.MADV_DONTFORK) // or a child that never calls exec would hold the file
	m := &mapping{data: data, size: int64(size)}
	if !stands {
		m.leaveMount(file)
	}
	return data, m.release, nil
}

func (m *mapping) leaveMount(file *os.File) {
	if m.path = pathOf(file); strings.HasPrefix(m.path, "/memfd:") || anchors.postpone(m, mountOf(file)) {
		return
	}
	handle := reopen(file, unix.O_PATH)
	go func() {
		// The program may end, and be unmounted, long before a large copy is done.
		clone := openOnClone(handle)
		if handle.Close(); clone != nil {
			m.moveTo(clone, nil)
			clone.Close()
		}
		m.moveToCopy()
	}()
}

// copying limits the copies that are made at a time.
var copying = make(chan struct{}, 2)

func (m *mapping) moveToCopy() {
	copying <- struct{}{}
	defer func() { <-copying }()
	if m.isReleased() {
		return
	}
	file, room := newScratch(m.size)
	defer file.Close()
	if file != nil && m.copyTo(file) && m.moveTo(file, room) {
		return
	}
	if room.free(m.size); !m.isReleased() {
		noteUncopied(m.path)
	}
}

func (m *mapping) isReleased() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.data == nil
}

// copyTo lets the kernel read the mapping, so a file that has shrunk is an error and no fault.
func (m *mapping) copyTo(file *os.File) bool {
	const chunk = 4 << 20
	write := func(from int64) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.data == nil {
			return false
		}
		part := m.data[from:min(from+chunk, m.size)]
		_, err := file.Write(part)
		_ = unix.Madvise(part, unix.MADV_DONTNEED) // to keep skink's resident size down
		return err == nil
	}
	for from := int64(0); from < m.size; from += chunk {
		if !write(from) {
			return false
		}
	}
	return true
}

func (m *mapping) moveTo(file *os.File, scratch *room) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.data == nil {
		return false
	}
	if _, err := unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&m.data[0]), uintptr(m.size), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_FIXED); err != nil {
		return false
	}
	_ = unix.Madvise(m.data, unix.MADV_DONTFORK)
	m.scratch = scratch
	return true
}

func (m *mapping) release() error {
	anchors.forget(m)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scratch.free(m.size)
	data := m.data
	m.data, m.scratch = nil, nil
	return unix.Munmap(data)
}

var uncopied struct {
	sync.Mutex
	paths []string
}

func noteUncopied(path string) {
	uncopied.Lock()
	defer uncopied.Unlock()
	uncopied.paths = append(uncopied.paths, path)
}

// Uncopied returns the files that could not be copied since the last call, and so keep their file system in use.
func Uncopied() (paths []string) {
	uncopied.Lock()
	defer uncopied.Unlock()
	paths, uncopied.paths = uncopied.paths, nil
	return paths
}
