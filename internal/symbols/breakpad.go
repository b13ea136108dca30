package symbols

import "github.com/skink-profiler/skink/internal/addr"

// breakpadAt describes a from the symbol file. fn is what the binary itself tells.
func (r *Resolver) breakpadAt(a addr.File, fn function) (Location, error) {
	loc := Location{Frames: []Frame{{Function: r.readable(fn.name)}}, Start: fn.start, Size: fn.size}
	rel, ok := a.Rel(r.from.Binary.Base)
	if !ok || !r.from.Binary.IsCode(a) {
		return loc, nil
	}
	found, err := r.from.Breakpad.Lookup(rel)
	start := found.Start.File(r.from.Binary.Base)
	// A PUBLIC record has no size, so it gives way to any function that is known to start later.
	if found.Frames == nil || found.Size == 0 && (fn.name != "" || fn.size > 0 && fn.start > start) {
		return loc, err
	}
	if found.Size > 0 || fn.size == 0 {
		loc.Start, loc.Size = start, uint64(found.Size)
	}
	loc.Frames = make([]Frame, len(found.Frames))
	for i, f := range found.Frames {
		loc.Frames[i] = Frame{Function: r.readable(f.Function), File: f.File, Line: f.Line}
	}
	if own := &loc.Frames[len(loc.Frames)-1]; own.Function == "" {
		own.Function = r.readable(fn.name)
	}
	return loc, err
}
