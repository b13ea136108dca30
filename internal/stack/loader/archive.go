package loader

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
)

// archive remembers the libraries that were mapped straight out of one APK.
type archive struct {
	members  []*object.File
	failures map[addr.Offset]error
}

// memberOf returns the library that holds an offset of an archive, and calls load once for each.
func memberOf[K comparable](archives map[K]*archive, key K, offset addr.Offset, load func() (*object.File, error)) (*object.File, error) {
	if archives[key] == nil {
		archives[key] = &archive{failures: map[addr.Offset]error{}}
	}
	a := archives[key]
	for _, file := range a.members {
		if file.Member.Holds(offset) {
			return file, nil
		}
	}
	if err := a.failures[offset]; err != nil {
		return nil, err
	}
	file, err := load()
	if err != nil {
		a.failures[offset] = err
		return nil, err
	}
	a.members = append(a.members, file)
	return file, nil
}

func (l *Disk) member(m *event.Map) (*object.File, error) {
	return memberOf(l.archives, m.Path, m.Offset, func() (*object.File, error) {
		return l.first(m, func(place string) (*object.File, error) { return l.openMember(place, m) })
	})
}

func (l *Disk) openMember(path string, m *event.Map) (*object.File, error) {
	opened, err := object.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	file, err := object.MapMember(path, opened, m.Offset)
	if err != nil {
		return nil, err
	}
	return l.accept(file.Path, space.WithinMember(m, file), file)
}
