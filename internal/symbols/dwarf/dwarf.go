// Package dwarf maps an address to its function, file, line and inline chain,
// from DWARF versions 2 to 5.
//
// It is lazy at every level: a lookup finds one unit, lists that unit's functions, and decodes the
// body of one of them. Callers hand it section bytes; finding files and demangling happen elsewhere.
// Section numbers in comments are DWARF 5's.
package dwarf

import (
	"cmp"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/checksum"
)

// Sections hands out a debug section's content by its ELF name, such as
// ".debug_info", or nil if there is none. It is asked lazily, once for each
// name, and possibly from several goroutines.
type Sections func(name string) ([]byte, error)

// Frame is a place in one function, real or inlined. What is unknown is left zero.
type Frame struct {
	// Name is the linkage name, still mangled. Without one it is the plain
	// name, qualified by its namespaces and classes for C++ and Rust.
	Name string
	// Signature is for a C++ function that has no linkage name, as GCC gives none to a local one. It is
	// spelled as the demangler spells a symbol, and is empty if the entries do not tell enough for that.
	Signature string
	File      string
	Line      uint32
}

// Location is what the debug information says about an address.
type Location struct {
	Frames []Frame // innermost first; the last is the real function
	// Start and Size give the real function's range that holds the address.
	// They are zero if only the line table covers it.
	Start addr.File
	Size  uint64
}

// Reader answers lookups in one binary. It is safe for concurrent use.
type Reader struct {
	file *file
	// Two indexes lead to a unit's offset. The second costs a visit to each
	// unit that .debug_aranges leaves out, so it waits for a miss in the first.
	listed, unlisted func() (spans[uint64], error)
}

// New returns a reader of debug information that is all in one file. It asks for no section yet.
func New(sections Sections) *Reader { return NewScattered(sections, nil) }

// NewUnlinked is New for an object file whose sections have addresses of their own, as Mach-O's do.
func NewUnlinked(sections Sections) *Reader {
	r := New(sections)
	r.file.unlinked = true
	return r
}

// NewScattered returns a reader that asks companions, unless nil, for the other files that it needs.
func NewScattered(sections Sections, companions Companions) *Reader {
	f := newFile(sections)
	f.useCompanions(companions)
	return &Reader{file: f, listed: sync.OnceValues(f.listedUnits), unlisted: sync.OnceValues(f.unlistedUnits)}
}

// Lookup returns no frames and no error if nothing covers a. Damage costs the
// lookups that it may have affected: they get an error and no frames.
func (r *Reader) Lookup(a addr.File) (Location, error) {
	u, err := r.unitFor(uint64(a))
	if u == nil {
		return Location{}, err
	}
	return u.lookup(uint64(a))
}

// Checksum returns what the compiler noted of a source file that Lookup has named at a, or nothing.
func (r *Reader) Checksum(a addr.File, path string) checksum.Sum {
	u, _ := r.unitFor(uint64(a)) // Lookup reports damage
	if u == nil {
		return ""
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if lines, err := u.lines(); err == nil {
		return lines.checksum(path)
	}
	return ""
}

func (r *Reader) unitFor(pc uint64) (*unit, error) {
	index, err := r.listed()
	found := index.find(pc)
	if found == nil {
		index, unlistedErr := r.unlisted()
		if found = index.find(pc); found == nil {
			return nil, cmp.Or(unlistedErr, err)
		}
	}
	r.file.preload()
	return r.file.unitAt(found.value)
}

func (u *unit) lookup(pc uint64) (Location, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	lines, err := u.lines()
	if err != nil {
		return Location{}, err
	}
	place, hasLine := lines.find(pc)
	code := u.entries()
	found, err := code.functionAt(pc)
	switch {
	case err != nil || found == nil && !hasLine:
		return Location{}, err
	case found == nil:
		return Location{Frames: []Frame{{File: lines.path(place.file), Line: place.line}}}, nil
	}
	body, err := code.bodyOf(found.value)
	if err != nil {
		return Location{}, err
	}
	call := &body.calls[body.innermost(pc)]
	frames := make([]Frame, call.depth+1)
	textSize := 0
	for i := range frames {
		if frames[i], err = code.nameOf(call.origin); err != nil {
			return Location{}, err
		}
		frames[i].File, frames[i].Line = lines.path(place.file), place.line
		if textSize += len(frames[i].Name) + len(frames[i].Signature) + len(frames[i].File); textSize > maxTextSize {
			return Location{}, errTextSize
		}
		place, call = call.site, &body.calls[call.caller]
	}
	return Location{Frames: frames, Start: addr.File(found.start), Size: found.end - found.start}, nil
}
