package symbols

import (
	"cmp"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/debugmap"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
)

// dwarfInfo is DWARF, in one file or behind a debug map.
type dwarfInfo struct {
	*Resolver
	reader interface {
		Lookup(addr.File) (dwarf.Location, error)
		Changes(add func(pc uint64)) error
		Checksum(a addr.File, path string) checksum.Sum
	}
}

func (d dwarfInfo) describe(a addr.File) (Location, error) {
	fn, binary := d.symbolAt(a), d.from.Binary
	// The linker moves the debug information of code that it drops to addresses that hold no code.
	if !binary.IsCode(a) {
		return d.locate(fn), nil
	}
	described, err := d.reader.Lookup(a)
	if err != nil || len(described.Frames) == 0 {
		return d.locate(fn), err
	}

	loc := Location{Frames: make([]Frame, len(described.Frames)), Start: fn.start, Size: fn.size}
	if fn.size == 0 && uint64(a-described.Start) < described.Size {
		loc.Start, loc.Size = described.Start, described.Size
	}
	var own string // the real function's name
	for i, f := range described.Frames {
		own = binary.PlainName(f.Name)
		loc.Frames[i] = Frame{Function: cmp.Or(f.Signature, d.readable(own)), File: f.File, Line: f.Line}
	}
	if described.Frames[len(described.Frames)-1].Signature != "" {
		return loc, nil // its inlined instances have no symbol to go by
	}
	if binary.Kind == object.PE && own != "" && !strings.HasPrefix(fn.name, "_Z") {
		return loc, nil // a .def file may export a function under any name
	}
	if name, last := realName(own, fn.name), &loc.Frames[len(loc.Frames)-1]; name != own {
		loc.InlinedAs, last.Function = last.Function, d.readable(name)
	}
	return loc, nil
}

func (d dwarfInfo) changes(add func(addr.File)) error {
	return d.reader.Changes(func(pc uint64) { add(addr.File(pc)) })
}

func (d dwarfInfo) checksum(a addr.File, path string) checksum.Sum { return d.reader.Checksum(a, path) }

func (d dwarfInfo) level() Level {
	if objects, ok := d.reader.(*debugmap.Reader); ok && !objects.FindsAny() {
		return tablesOnly{d.Resolver}.level()
	}
	return DebugInfo
}
