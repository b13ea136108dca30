package process

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/object"
)

// What makes up for the build ID that a live mapping lacks.

// writtenSince reports whether a file was written between its mapping and now. Its inode then
// proves nothing: it was overwritten, or deleted and its number used again.
func (v fileVersion) writtenSince(m *event.Map) bool {
	age := time.Since(time.Unix(0, v.modified))
	return m.Time > 0 && age >= 0 && age < event.Now()-m.Time
}

// orEarlier remembers a system's file that was found, and returns it when it no longer can be, as in a
// container whose process has ended. Such files stay mapped, so no other gets their inode's number.
func (l *LiveLoader) orEarlier(m *event.Map, file *object.File, err error) (*object.File, error) {
	if m.Inode == 0 || !slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.HasPrefix(m.Path, folder) }) {
		return file, err
	}
	key := buildKey{OriginalPath(m), fmt.Sprint("inode ", m.Device, m.Inode)}
	if err == nil {
		l.byBuildID[key] = file
	} else if earlier := l.byBuildID[key]; earlier != nil {
		return earlier, nil
	}
	return file, err
}
