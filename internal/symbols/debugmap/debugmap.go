// Package debugmap reads the debug information of a Mach-O file that has no dSYM.
//
// Apple's linkers leave DWARF in the object files, and note in the binary where each function came
// from. A lookup opens that one object file, and asks its DWARF about the same place in the function.
// Finding files happens elsewhere.
package debugmap

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
)

// Find offers the files that may be the wanted one, until accept returns nil. It answers
// for their times, and keeps note of what it cannot find. Lookups do without that.
type Find func(wanted object.MappedObject, accept func(*object.File) error)

// Reader answers lookups in one binary. It is safe for concurrent use.
type Reader struct {
	binary *object.File
	find   Find
	index  func() []function
	found  atomic.Bool // an object file has been opened
}

type function struct {
	start addr.File
	size  uint32
	nth   uint32 // in its unit
	unit  func() *unit
}

// unit is an object file that has been found.
type unit struct {
	path   string
	dwarf  *dwarf.Reader
	starts []addr.File // where it has each of its mapped functions
}

// New returns a reader that has read nothing yet.
func New(binary *object.File, find Find) *Reader {
	r := &Reader{binary: binary, find: find}
	r.index = sync.OnceValue(r.readIndex)
	return r
}

func (r *Reader) readIndex() []function {
	m := r.binary.DebugMap()
	index := make([]function, 0, len(m.Functions))
	for rest := m.Functions; len(rest) > 0; {
		count := slices.IndexFunc(rest, func(f object.MappedFunction) bool { return f.Object != rest[0].Object })
		if count < 0 {
			count = len(rest)
		}
		own := rest[:count]
		open := sync.OnceValue(func() *unit { return r.open(m, own) })
		for i, f := range own {
			if f.Size > 0 { // lld gives no size to an alias
				index = append(index, function{f.Addr, f.Size, uint32(i), open})
			}
		}
		rest = rest[count:]
	}
	// Of functions that were folded into one, dsymutil's file names the first.
	slices.SortStableFunc(index, func(a, b function) int { return cmp.Compare(a.start, b.start) })
	return slices.CompactFunc(index, func(a, b function) bool { return a.start == b.start })
}

// open returns nil if the object file of these functions is not to be had.
func (r *Reader) open(m object.DebugMap, functions []object.MappedFunction) (u *unit) {
	wanted := m.Object(functions[0].Object)
	r.find(wanted, func(file *object.File) error {
		starts, err := r.place(m, functions, file)
		if err == nil && wanted.Time == 0 {
			err = r.compareCode(m, functions, file, starts)
		}
		if err == nil {
			u = &unit{file.Path, dwarf.NewUnlinked(file.RelocatedSection), starts}
			r.found.Store(true)
		}
		return err
	})
	return u
}

// FindsAny reports whether any of the object files is to be had. It looks for them until it has one.
func (r *Reader) FindsAny() bool {
	return r.found.Load() || slices.ContainsFunc(r.index(), func(f function) bool { return f.unit() != nil })
}

// functionAt returns no unit if nothing covers a, or if its object file is missing.
func (r *Reader) functionAt(a addr.File) (function, *unit) {
	index := r.index()
	i := sort.Search(len(index), func(i int) bool { return index[i].start > a }) - 1
	if i < 0 || uint64(a-index[i].start) >= uint64(index[i].size) {
		return function{}, nil
	}
	return index[i], index[i].unit()
}

// Checksum returns what the compiler noted of a source file that Lookup has named at a, or nothing.
func (r *Reader) Checksum(a addr.File, path string) checksum.Sum {
	if f, u := r.functionAt(a); u != nil {
		return u.dwarf.Checksum(u.starts[f.nth]+(a-f.start), path)
	}
	return ""
}

// Lookup returns no frames and no error if nothing covers a, or if its object file is missing.
func (r *Reader) Lookup(a addr.File) (dwarf.Location, error) {
	f, u := r.functionAt(a)
	if u == nil {
		return dwarf.Location{}, nil
	}
	start := u.starts[f.nth]
	loc, err := u.dwarf.Lookup(start + (a - f.start))
	if loc.Size > 0 {
		loc.Start += f.start - start
	} else if first, _ := u.dwarf.Lookup(start); first.Size > 0 {
		loc = dwarf.Location{} // the function's last line runs on through the padding after it
	}
	return loc, u.blame(err)
}

// Changes reports, in no order, every address at which Lookup's answer may change.
// It opens all object files, and returns the first damage that it meets.
func (r *Reader) Changes(add func(pc uint64)) (damage error) {
	byUnit := map[*unit][]function{}
	for _, f := range r.index() {
		if u := f.unit(); u != nil {
			byUnit[u] = append(byUnit[u], f)
		}
	}
	for u, functions := range byUnit {
		var changes []uint64
		damage = cmp.Or(damage, u.blame(u.dwarf.Changes(func(pc uint64) { changes = append(changes, pc) })))
		slices.Sort(changes)
		for _, f := range functions {
			add(uint64(f.start))
			add(uint64(f.start) + uint64(f.size))
			start := uint64(u.starts[f.nth])
			for i, _ := slices.BinarySearch(changes, start); i < len(changes) && changes[i]-start < uint64(f.size); i++ {
				add(uint64(f.start) + changes[i] - start)
			}
		}
	}
	return damage
}

func (u *unit) blame(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", u.path, err)
	}
	return nil
}
