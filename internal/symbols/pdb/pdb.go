// Package pdb maps an address to its function, file, line and inline chain,
// from the CodeView records in a PDB.
//
// It is lazy at every level: a lookup finds one module, lists that module's procedures, and decodes
// the body of one of them. Names of records and fields are those of Microsoft's cvinfo.h. Finding
// files and demangling happen elsewhere.
package pdb

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// Frame is a place in one function, real or inlined. What is unknown is left zero.
type Frame struct {
	Name string // qualified, with its parameters if it is C++; a public symbol's is still mangled
	File string
	Line uint32
}

// Source is the kind of record that names the code at an address.
type Source uint8

// The sources of a name.
const (
	Procedure Source = iota
	// Public symbols state no size, so one is taken to reach to the next thing that the PDB knows of.
	Public
	// Thunk is code that only passes a call on. It has the name of the function that it leads to.
	Thunk
)

// Location is what a PDB says about an address.
type Location struct {
	Frames []Frame // innermost first; the last is the real function
	// Start and Size give the part of the real function that holds the address.
	// They are zero if only lines cover it.
	Start  addr.Rel
	Size   uint32
	Source Source
	// Crowded marks a public symbol whose Size may take in static functions, of which the PDB says nothing.
	Crowded bool
}

// Reader answers lookups in one PDB. It is safe for concurrent use.
//
// Inside it, addresses are the linker's, as in the records. Only the exported methods see the image's.
type Reader struct {
	streams    *object.PDBStreams
	file       *object.File
	layout     func() (*layout, error)
	publics    func() (*publics, error)
	types, ids func() (*typeTable, error)

	files     memo[uint32, string] // by offset in the table of strings
	inlinees  memo[inlinee, string]
	signature memo[uint32, string] // by type index
}

// New returns a reader of a file of kind PDB. It reads nothing yet.
func New(file *object.File) *Reader {
	s := file.PDBStreams()
	r := &Reader{streams: s, file: file}
	r.layout = sync.OnceValues(r.readLayout)
	r.publics = sync.OnceValues(r.readPublics)
	r.types = sync.OnceValues(func() (*typeTable, error) { return newTypeTable("TPI stream", s.Types, s) })
	r.ids = sync.OnceValues(func() (*typeTable, error) { return newTypeTable("IPI stream", s.IDs, s) })
	return r
}

// IsStripped reports whether the linker has left only the public symbols, as in the PDBs that Microsoft gives out.
func (r *Reader) IsStripped() bool { return r.streams.Stripped }

// Lookup returns no frames and no error if nothing covers a. With an error
// about damage comes whatever the undamaged records tell.
func (r *Reader) Lookup(a addr.Rel) (Location, error) {
	linked, _, ok := r.streams.Original.Translate(a)
	if !ok {
		return Location{}, nil
	}
	loc, err := r.lookup(linked, true)
	if loc.Size > 0 && len(r.streams.Original) > 0 {
		part := r.movedPart(a, extent{loc.Start, loc.Start + addr.Rel(loc.Size)})
		loc.Start, loc.Size = part.start, part.size()
	}
	return loc, err
}

func (r *Reader) lookup(a addr.Rel, followJump bool) (Location, error) {
	l, err := r.layout()
	if err != nil {
		return Location{}, err
	}
	owner := find(l.contributions, a)
	if owner == nil {
		return Location{}, nil
	}
	var line Frame
	free := owner.extent // what a public symbol may name
	m, damage := l.module(owner.module)
	if m != nil {
		line, err = m.lineAt(a)
		damage = cmp.Or(damage, err)
		if c := find(m.chunks, a); c != nil {
			loc, err := r.describe(m, c, a, line, followJump)
			return loc, cmp.Or(damage, err)
		}
		free = free.clip(gap(m.chunks, a))
	}
	name, bounds, err := r.publicIn(free, a)
	if line.Name = name; line == (Frame{}) {
		return Location{}, cmp.Or(damage, err)
	}
	crowded := name != "" && !owner.isFunction && (m == nil || len(m.chunks) == 0 || r.IsStripped())
	return Location{[]Frame{line}, bounds.start, bounds.size(), Public, crowded}, cmp.Or(damage, err)
}

// describe answers for an address in a chunk, given the line in the real function.
func (r *Reader) describe(m *module, c *chunk, a addr.Rel, line Frame, followJump bool) (Location, error) {
	loc := Location{Start: c.start, Size: c.size()}
	if c.procedure == nil {
		if !followJump {
			return Location{}, nil
		}
		target, err := r.lookup(c.target, false)
		if len(target.Frames) > 0 {
			loc.Frames, loc.Source = []Frame{{Name: target.Frames[len(target.Frames)-1].Name}}, Thunk
		}
		return loc, err
	}
	b, err := m.body(c.procedure)
	if line.Name = b.name; b.isThunk {
		loc.Source = Thunk
	}
	var nameErr error
	loc.Frames, nameErr = m.inlinedAt(b, a)
	loc.Frames = append(loc.Frames, line)
	return loc, cmp.Or(err, nameErr)
}

// movedPart returns the run of the image's addresses around a that all came from one function.
func (r *Reader) movedPart(a addr.Rel, function extent) extent {
	const maxBlocks = 1024 // each way
	piece := func(a addr.Rel) (extent, bool) {
		linked, block, ok := r.streams.Original.Translate(a)
		if !ok || !function.holds(linked) {
			return extent{}, false
		}
		return extent{a - min(a-block.Start, linked-function.start), a + min(block.End-a, function.end-linked)}, true
	}
	part, _ := piece(a)
	for range maxBlocks {
		before, grewDown := piece(part.start - 1)
		after, grewUp := piece(part.end)
		if grewDown {
			part.start = min(part.start, before.start)
		}
		if grewUp {
			part.end = max(part.end, after.end)
		}
		if !grewDown && !grewUp {
			break
		}
	}
	return part
}

// place returns the addresses of size bytes in a section. They are none if the linker has dropped the code.
func (r *Reader) place(section uint16, offset, size uint32) extent {
	if section == 0 || int(section) > len(r.streams.SectionStarts) {
		return extent{}
	}
	return extentAt(uint64(r.streams.SectionStarts[section-1])+uint64(offset), size)
}

func within(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, err)
}
