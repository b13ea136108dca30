package loader

import (
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
)

func (l *Live) member(path string, m *event.Map, version fileVersion) (*object.File, error) {
	// Opened first: that one route fails says nothing about the member.
	opened, err := object.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	if now, _ := versionOf(opened.Stat()); !now.sameButForCtime(version) {
		return nil, errOtherFile
	}
	return memberOf(l.archives, version, m.Offset, func() (*object.File, error) {
		file, err := object.MapMember(space.OriginalPath(m), opened, m.Offset)
		if err == nil {
			l.shared.Store(file, sharedFile{space.OriginalPath(m), version})
		}
		return file, err
	})
}
