package symbols

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/pdb"
)

// pdbInfo answers from a PDB, and from the binary's own tables where that has no name.
type pdbInfo struct {
	*Resolver
	reader *pdb.Reader
}

func (p pdbInfo) describe(a addr.File) (Location, error) {
	base := p.from.Binary.Base
	var found pdb.Location
	var err error
	if rel, ok := a.Rel(base); ok && p.from.Binary.IsCode(a) {
		found, err = p.reader.Lookup(rel)
	}
	loc := Location{Frames: make([]Frame, max(1, len(found.Frames))), Start: found.Start.File(base), Size: uint64(found.Size)}
	for i, f := range found.Frames {
		loc.Frames[i] = Frame{Function: p.readable(f.Name), File: f.File, Line: f.Line}
	}
	own := &loc.Frames[len(loc.Frames)-1]
	switch {
	case own.Function == "", found.Source == pdb.Public && !p.trimToUnwindEntries(&loc, a):
		fn := p.symbolAt(a)
		own.Function, loc.Start, loc.Size = p.readable(fn.name), fn.start, fn.size
	case found.Source == pdb.Thunk:
		own.Function += stubSuffixes[object.PE]
	}
	return loc, err
}

// trimToUnwindEntries ends a public symbol where the unwind tables say that its function ends or another starts, and
// reports whether a is still in it. Static functions have no symbol, and must not go by that of the one before them.
func (p pdbInfo) trimToUnwindEntries(loc *Location, a addr.File) bool {
	if start, size, ok := p.from.FunctionAt(loc.Start); ok {
		loc.Size = min(loc.Size, size-uint64(loc.Start-start))
	} else if next, ok := p.from.Binary.NextExceptionEntry(loc.Start); ok {
		loc.Size = min(loc.Size, uint64(next-loc.Start))
	} else if _, _, inOther := p.from.FunctionAt(a); inOther {
		return false
	}
	return uint64(a-loc.Start) < loc.Size
}

func (p pdbInfo) changes(add func(addr.File)) error {
	return p.reader.Changes(func(a addr.Rel) { add(a.File(p.from.Binary.Base)) })
}

func (p pdbInfo) level() Level {
	if p.reader.IsStripped() {
		return SymbolTable
	}
	return DebugInfo
}
