package space

import (
	"bytes"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/unwind"
)

// A program that wants its code on huge pages puts a copy in anonymous memory, at the same address.
// That is still its binary's code.

const hugePage = 2 << 20

// Memory fills as much of buf as a process has from a on, and returns how much that was.
type Memory func(a addr.Runtime, buf []byte) int

// Likeness is how the memory of a region compares with its binary's code.
type Likeness uint8

// The likenesses.
const (
	Unlike Likeness = iota
	Untold          // the memory cannot be read, or is not filled yet
	Alike
)

// Compare looks at some places of r, which has a Binary with a module. It allows for the odd patch or breakpoint.
func Compare(r *unwind.Region, read Memory) Likeness {
	const probes, probeSize = 16, 256
	file := r.Owner.(*Binary).Module.File
	if r.Start < r.Base || uint64(r.End-r.Base) > uint64(file.ImageSize())+hugePage {
		return Unlike
	}
	var buf [probeSize]byte
	likeness, compared, changed := Unlike, 0, 0
	for _, s := range file.Segments {
		start := r.Base + addr.Runtime(s.Addr-file.Base)
		from, to := max(start, r.Start), min(start+addr.Runtime(s.FileSize), r.End)
		for a := from; s.Executable && a < to; a += max((to-from)/probes, probeSize) {
			want := file.BytesAt(s.Addr + addr.File(a-start))
			got := buf[:min(len(want), int(min(to-a, probeSize)))]
			if likeness = Untold; read(a, got) < len(got) || bytes.Count(got, []byte{0}) == len(got) {
				continue
			}
			for i := range got {
				if compared++; got[i] != want[i] {
					changed++
				}
			}
		}
	}
	switch {
	case compared == 0:
		return likeness
	case changed*16 > compared:
		return Unlike
	}
	return Alike
}

// Moved returns the region of a binary whose code the anonymous mapping m holds. It goes by what
// follows that code in the file, which is still mapped. files are the process's mappings of files, by address.
func (b *Binaries) Moved(m *event.Map, files []event.Map, read Memory) (r unwind.Region, found bool) {
	i := sort.Search(len(files), func(i int) bool { return files[i].Start >= m.End })
	if i == len(files) {
		return r, false
	}
	// Above a JIT's memory is the start of a file, or a part that has no room for it in front.
	above := &files[i]
	startsFile := above.Offset == 0 && (i == 0 || files[i-1].Path != above.Path)
	if startsFile || uint64(above.Start-m.Start) > uint64(above.Offset)+4*hugePage {
		return r, false
	}
	file, err := b.loader.Load(above)
	if file == nil || err != nil {
		return r, false
	}
	above = WithinMember(above, file)
	binary := b.readable(above, file)
	// Segments may share a page of the file, so the mapping's offset may fit several.
	for _, s := range slices.Backward(file.Segments) {
		if overlaps(&s, above) {
			r = unwind.Region{Start: m.Start, End: m.End, Base: baseBy(&s, file, above), Module: binary.Module.Unwind(), Owner: binary}
			if Compare(&r, read) == Alike {
				return r, true
			}
		}
	}
	return unwind.Region{}, false
}
