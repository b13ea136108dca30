package dwarf

import (
	"cmp"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// listedUnits indexes the units that .debug_aranges lists.
func (f *file) listedUnits() (spans[uint64], error) {
	all, err := f.readAranges()
	return firstUnitWins(all), err
}

// readAranges returns every live range with its unit's offset (6.1.2), or none if the section is damaged.
func (f *file) readAranges() ([]span[uint64], error) {
	sets := f.aranges.at(0)
	all := make([]span[uint64], 0, sets.Len()/16)
	for sets.Len() > 0 {
		start := sets.Pos()
		c, offsetSize := contribution(&sets)
		c.Skip(2) // version
		offset := c.Uint(int(offsetSize))
		enc := encoding{addrSize: readAddrSize(&c), unlinked: f.unlinked}
		c.Skip(1) // segment_selector_size
		size := int(enc.addrSize)
		c.Skip((start - c.Pos()) & uint64(2*size-1))
		// Dropped code can look like the closing pair of zeros, so read to the end.
		for c.Len() >= uint64(2*size) && c.Err() == nil {
			if low, length := c.Uint(size), c.Uint(size); !enc.dropped(low) {
				all = append(all, span[uint64]{low, low + length, offset})
			}
		}
		if c.Err() != nil {
			return nil, c.Err()
		}
	}
	return all, sets.Err()
}

// unlistedUnits indexes the other units by their own ranges. Clang writes no
// .debug_aranges, so a program often has them for only some of its parts.
func (f *file) unlistedUnits() (spans[uint64], error) {
	listed := map[uint64]bool{}
	ranges, _ := f.readAranges() // listedUnits reports the error
	for _, s := range ranges {
		listed[s.value] = true
	}
	f.preload()
	offsets, damage := f.unitOffsets()
	var all []span[uint64]
	for _, offset := range offsets {
		if listed[offset] {
			continue
		}
		u, err := f.unitAt(offset)
		if err == nil {
			err = u.coverage(func(start, end uint64) { all = append(all, span[uint64]{start, end, offset}) })
		}
		damage = cmp.Or(damage, err)
	}
	return firstUnitWins(all), damage
}

// coverage reports the unit's code. An assembler may state it only in the line table.
func (u *unit) coverage(add func(start, end uint64)) error {
	var root entry
	if err := u.entryAt(u.root, &root); err != nil || root.tag != tagCompileUnit && root.tag != tagSkeletonUnit {
		return err
	}
	if root.has(atRanges) || root.has(atHighPC) {
		return u.rangesOf(&root, add)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	lines, err := u.lines()
	if err != nil {
		return err
	}
	for _, s := range lines.runs {
		add(s.start, s.end)
	}
	return nil
}

// firstUnitWins settles overlaps. Every unit with a copy of an inline function
// may claim its address, and the linker kept the first copy.
func firstUnitWins(all []span[uint64]) spans[uint64] {
	return flatten(all, func(a, b uint64) bool { return a < b })
}

func readAddrSize(c *cursor.Cursor) uint8 {
	size := c.U8()
	if size != 4 && size != 8 {
		c.Failf("addresses of %d bytes", size)
	}
	return size
}
