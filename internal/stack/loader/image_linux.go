package loader

import (
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
)

// vdso returns the kernel's library. It is the same in every process of one
// word size, so skink's own serves even for a process that has gone.
func (l *Live) vdso(m *event.Map) (*object.File, error) {
	if m.Start <= math.MaxUint32 && arch.Host().PtrSize() == 8 {
		return l.image(m)
	}
	if l.ownVDSO == nil {
		self := event.Task{PID: os.Getpid(), TID: os.Getpid()}
		mappings, _ := procfs.Maps(self.TID)
		i := slices.IndexFunc(mappings, func(m procfs.Mapping) bool { return m.Path == object.VDSO })
		if i < 0 {
			return l.image(m)
		}
		var err error
		if l.ownVDSO, err = l.image(event.MapOf(mappings[i], 0, self)); err != nil {
			return nil, err
		}
	}
	return l.ownVDSO, nil
}

// image puts a file back together from the parts that a process has mapped.
// That is enough to unwind it, and to name what it exports.
func (l *Live) image(m *event.Map) (*object.File, error) {
	parts, err := mappedParts(m)
	if err != nil {
		return nil, err
	}
	var size uint64
	for _, p := range parts {
		size = max(size, uint64(p.Offset)+uint64(p.End-p.Start))
	}
	if size > uint64(copyBudget-l.copied) {
		return nil, fmt.Errorf("%s is too large to read from memory", m.Path)
	}
	memory, err := os.Open(procfs.Path(m.TID, "mem"))
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	// Look at the header first, so that a JIT's huge shared mapping is not read for nothing.
	if magic := make([]byte, 4); parts[0].Offset == 0 {
		if _, err := memory.ReadAt(magic, int64(parts[0].Start)); err == nil && string(magic) != "\x7fELF" {
			return nil, fmt.Errorf("%s: %w", m.Path, object.ErrUnknownFormat)
		}
	}
	data := make([]byte, size)
	// Where two parts share a page of the file, the writable one comes later and has been changed.
	for _, p := range slices.Backward(parts) {
		if _, err := memory.ReadAt(data[p.Offset:][:p.End-p.Start], int64(p.Start)); err != nil {
			return nil, err
		}
	}
	var file *object.File
	if m.Path == object.VDSO {
		file, err = object.Parse(object.VDSO, data) // the kernel maps all of it
	} else {
		file, err = object.ParseLoaded(space.OriginalPath(m), data, parts[0].Start)
	}
	if err != nil {
		return nil, err
	}
	if checkBuildID(file, m) != nil {
		return nil, errOtherFile
	}
	key := fmt.Sprint(file.Path, file.ID(), m.Inode)
	if l.images[key] == nil {
		l.images[key] = file
		l.noteCopy(file, int64(size))
	}
	return l.images[key], nil
}

// mappedParts returns the readable mappings of the file that m maps, if it still is mapped there.
func mappedParts(m *event.Map) ([]procfs.Mapping, error) {
	mappings, err := procfs.Maps(m.TID)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(mappings, func(p procfs.Mapping) bool { return p.Start <= m.Start && m.Start < p.End })
	if i < 0 || space.OriginalPath(event.MapOf(mappings[i], 0, m.Task)) != space.OriginalPath(m) || (m.Inode != 0 && mappings[i].Inode != m.Inode) {
		return nil, errOtherFile
	}
	code := mappings[i]
	parts := slices.DeleteFunc(mappings, func(p procfs.Mapping) bool {
		return !p.Readable || p.Path != code.Path || p.Inode != code.Inode || p.Device != code.Device
	})
	if len(parts) == 0 {
		return nil, errOtherFile
	}
	return parts, nil
}
