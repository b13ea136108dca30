package process

import (
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
)

func (l *LiveLoader) member(path string, m *event.Map, version fileVersion) (*object.File, error) {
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
		file, err := object.MapMember(OriginalPath(m), opened, m.Offset)
		if err == nil {
			l.shared.Store(file, sharedFile{OriginalPath(m), version})
		}
		return file, err
	})
}
