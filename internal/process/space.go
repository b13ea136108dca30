// Package process keeps each process's code: which binary a runtime address
// belongs to, and where that binary was loaded.
//
// Events arrive in order of time, so a Space is always as of the sample at
// hand, and unloading or reusing an address needs no history.
package process

import (
	"slices"
	"sort"
	"sync/atomic"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/unwind"
)

var lastVersion atomic.Uint64

// Space is a process's executable memory. A copy is independent of the
// original, which is what a fork needs. The zero value is empty.
type Space struct {
	regions []*unwind.Region // sorted and disjoint; shared between copies, so never changed in place
	changed uint64
}

// Find returns the region that holds a, or nil.
func (s *Space) Find(a addr.Runtime) *unwind.Region {
	if i := s.firstEndingAfter(a); i < len(s.regions) && s.regions[i].Start <= a {
		return s.regions[i]
	}
	return nil
}

// Version identifies the Space's content.
func (s *Space) Version() uint64 { return s.changed + 1 }

// Regions returns the regions in order of address. The caller must not change them.
func (s *Space) Regions() []*unwind.Region { return s.regions }

// Insert puts r in place of whatever it overlaps, and reports whether that changed anything.
func (s *Space) Insert(r unwind.Region) bool {
	// A JIT flips the protection of its pages all day; that must not empty the rule cache.
	if old := s.Find(r.Start); old != nil && r.End <= old.End && old.Owner == r.Owner && old.Base == r.Base {
		return false
	}
	first := s.firstEndingAfter(r.Start)
	last := first
	for last < len(s.regions) && s.regions[last].Start < r.End {
		last++
	}
	middle := []*unwind.Region{&r}
	if first < last {
		if below := *s.regions[first]; below.Start < r.Start {
			below.End = r.Start
			middle = slices.Insert(middle, 0, &below)
		}
		if above := *s.regions[last-1]; above.End > r.End {
			above.Start = r.End
			middle = append(middle, &above)
		}
	}
	s.regions = slices.Concat(s.regions[:first], middle, s.regions[last:])
	s.changed = lastVersion.Add(1)
	return true
}

func (s *Space) firstEndingAfter(a addr.Runtime) int {
	return sort.Search(len(s.regions), func(i int) bool { return s.regions[i].End > a })
}
