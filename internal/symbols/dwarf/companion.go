package dwarf

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
)

// ErrOtherBuild reports a .dwo or .dwp file that does not have the unit that was looked for.
var ErrOtherBuild = errors.New("it is from another build")

// Companions finds the files over which debug information is spread, and
// keeps note of those that it cannot find. Lookups do without them.
type Companions interface {
	// Shared returns the supplementary file (7.3.6), as dwz writes it, or nil.
	Shared() Sections
	// Split offers the .dwp and .dwo files that may hold a split unit (7.3.2),
	// until accept returns nil. The compiler wrote it to name, from the folder dir.
	Split(dir, name string, accept func(Sections) error)
}

func (f *file) useCompanions(companions Companions) {
	if f.companions = companions; companions == nil {
		return
	}
	f.shared = sync.OnceValue(func() *file {
		if sections := companions.Shared(); sections != nil {
			return newFile(sections)
		}
		return nil
	})
}

// findSplit returns a skeleton's split unit, or else u. A skeleton alone still
// has the lines, and after -fsplit-dwarf-inlining the inlined calls too.
func (u *unit) findSplit() *unit {
	var root entry
	if u.file.companions == nil || u.entryAt(u.root, &root) != nil || !root.has(atDWOName) {
		return u
	}
	// A package is searched by ID, so it can serve even if these are unreadable.
	dir, _ := u.text(u.compDir, u.file.info)
	name, _ := u.text(root.get(atDWOName), u.file.info)
	var split *unit
	u.file.companions.Split(dir, name, func(sections Sections) (err error) {
		split, err = u.splitIn(sections)
		return err
	})
	return cmp.Or(split, u)
}

// splitIn looks for a skeleton's other half in a .dwo or .dwp file.
func (u *unit) splitIn(whole Sections) (*unit, error) {
	parts, err := packageParts(whole, u.dwoID)
	if err != nil {
		return nil, err
	}
	f := newFile(func(name string) ([]byte, error) { return parts.cut(whole, name) })
	f.skeleton, f.addr, f.ranges = u, u.file.addr, u.file.ranges
	for _, s := range []*section{f.info, f.abbrev, f.rnglists, f.str, f.strOffsets} {
		s.name += dwoSuffix
	}
	offsets, damage := f.unitOffsets()
	for _, offset := range offsets {
		split, err := f.unitAt(offset)
		if err == nil && split.dwoID == u.dwoID && u.dwoID != 0 {
			return split, nil
		}
		damage = cmp.Or(damage, err)
	}
	return nil, cmp.Or(damage, noSuchUnit(u.dwoID))
}

func noSuchUnit(id uint64) error {
	return fmt.Errorf("%w: it has no unit with the DWO ID %016x", ErrOtherBuild, id)
}

// inherit gives a split unit the bases that it cannot state, since its file is never relocated (3.1.3).
func (u *unit) inherit(skeleton *unit) error {
	var root entry
	err := skeleton.entryAt(skeleton.root, &root)
	u.base, u.addrBase, u.rangesBase = skeleton.base, skeleton.addrBase, root.get(atRangesBase).n
	if u.version >= 5 {
		// Each table starts just after its section's header.
		lengthSize := uint64(4)
		if u.offsetSize == 8 {
			lengthSize = 12
		}
		u.strOffsetsBase, u.rnglistsBase = lengthSize+4, lengthSize+8
	}
	return err
}
