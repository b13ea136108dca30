package loader

import (
	"maps"
	"slices"

	"github.com/skink-profiler/skink/internal/binary/object"
)

// Keep implements space.Forgetter. Failures are forgotten too.
func (l *Live) Keep(wanted func(*object.File) bool) map[*object.File]bool {
	dropped := map[*object.File]bool{}
	drop := func(file *object.File) bool {
		if file != nil && !wanted(file) {
			dropped[file] = true
		}
		return file == nil || dropped[file]
	}
	maps.DeleteFunc(l.byBuildID, func(_ buildKey, file *object.File) bool { return drop(file) })
	maps.DeleteFunc(l.byVersion, func(_ readingKey, r reading) bool {
		if !drop(r.file) {
			return false
		}
		l.writes.remove(r.watch)
		return true
	})
	maps.DeleteFunc(l.sightings, func(_ mappedInode, s sighting) bool { return drop(s.file) })
	maps.DeleteFunc(l.images, func(_ string, file *object.File) bool { return drop(file) })
	maps.DeleteFunc(l.archives, func(_ fileVersion, a *archive) bool {
		a.members = slices.DeleteFunc(a.members, drop)
		return len(a.members) == 0
	})
	if drop(l.ownVDSO) {
		l.ownVDSO = nil
	}
	for file := range dropped {
		l.copied -= l.copies[file]
		delete(l.copies, file)
		delete(l.foreign, file)
		l.shared.Delete(file)
	}
	return dropped
}

// noteCopy charges a file that lives on the heap to copyBudget.
func (l *Live) noteCopy(file *object.File, size int64) {
	l.copies[file] = size
	l.copied += size
}
