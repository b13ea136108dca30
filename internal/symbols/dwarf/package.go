package dwarf

import "github.com/skink-profiler/skink/internal/base/cursor"

const dwoSuffix = ".dwo"

// part is one unit's share of a section of a package (a .dwp file).
type part struct{ offset, size uint32 }

// parts are by the section's name without dwoSuffix. A section that is not among them is used whole.
type parts map[string]part

// cut returns the unit's share of a section.
func (p parts) cut(whole Sections, name string) ([]byte, error) {
	data, err := whole(name + dwoSuffix)
	share, ok := p[name]
	if err != nil || !ok {
		return data, err
	}
	c := cursor.At(name+dwoSuffix, data, uint64(share.offset))
	return c.Bytes(uint64(share.size)), c.Err()
}

// columnSection names the sections that lookups need (7.3.5.3). Version 2 is GNU's, for DWARF 4.
func columnSection(version uint16, column uint32) string {
	switch {
	case column == 1:
		return ".debug_info"
	case column == 3:
		return ".debug_abbrev"
	case column == 6:
		return ".debug_str_offsets"
	case column == 8 && version == 5:
		return ".debug_rnglists"
	}
	return ""
}

// packageParts looks a unit up in a package's index. It returns nothing for a file that is no package.
func packageParts(whole Sections, id uint64) (parts, error) {
	const name, maxColumns = ".debug_cu_index", 64
	index, err := whole(name)
	if len(index) == 0 {
		return nil, err
	}
	c := cursor.New(name, index)
	version := c.U16()
	c.Skip(2)
	columns, units, slots := uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
	if version != 2 && version != 5 || columns > maxColumns || slots&(slots-1) != 0 {
		c.Failf("an index of version %d with %d columns and %d slots", version, columns, slots)
	}
	ids, rows, kinds := c.Sub(8*slots), c.Sub(4*slots), c.Sub(4*columns)
	offsets, sizes := c.Sub(4*columns*units), c.Sub(4*columns*units)
	if c.Err() != nil {
		return nil, c.Err()
	}
	row := findRow(ids, rows, slots, id)
	if row == 0 {
		return nil, noSuchUnit(id)
	}
	offsets.Skip(4 * columns * (row - 1))
	sizes.Skip(4 * columns * (row - 1))
	found := parts{}
	for range columns {
		found[columnSection(version, kinds.U32())] = part{offsets.U32(), sizes.U32()}
	}
	return found, sizes.Err()
}

// findRow probes the index's hash table. Rows count from one, and zero marks an empty slot.
func findRow(ids, rows cursor.Cursor, slots, id uint64) uint64 {
	// The table is at most two thirds full, so only a damaged one needs many probes.
	const maxProbes = 1024
	for probe := range min(slots, maxProbes) {
		slot := (id + probe*(id>>32|1)) & (slots - 1)
		itsID, itsRow := ids, rows
		itsID.Skip(8 * slot)
		itsRow.Skip(4 * slot)
		if row := itsRow.U32(); row == 0 || itsID.U64() == id {
			return uint64(row)
		}
	}
	return 0
}
