package loader

import (
	"time"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
)

// mappedInode is a file as the kernel's records name it.
type mappedInode struct {
	path          string
	device, inode uint64
	generation    uint32
}

func inodeOf(m *event.Map) mappedInode {
	return mappedInode{space.OriginalPath(m), m.Device, m.Inode, m.Generation}
}

// sighting is the last time that a mapping's file was found. It serves other mappings of that file.
type sighting struct {
	file    *object.File
	version fileVersion
	at      time.Duration
	watch   watch
}

// sightedFile returns a file that no route leads to any more, if it provably was the same when m was mapped:
// it had its last change before that, and it was seen afterwards or has not been written at all.
func (l *Live) sightedFile(m *event.Map) *object.File {
	s := l.sightings[inodeOf(m)]
	if s.file == nil || m.Time == 0 || mayBeAfter(s.version.changed, m.Time) || s.file.Member.Size != 0 && !s.file.Member.Holds(m.Offset) {
		return nil
	}
	if s.at >= m.Time || m.Generation != 0 && l.writes.none(s.watch) {
		return s.file
	}
	return nil
}
