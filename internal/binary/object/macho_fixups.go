package object

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// From <mach-o/fixup-chains.h>. The other formats are for arm64e, kernels and firmware.
const (
	chainedPointer64       = 2
	chainedPointer64Offset = 6
	chainedStartNone       = 0xffff
)

// rebases lists the pointers of a file with chained fixups, in the form of ELF's relocations with addends.
// Such a file, the default since macOS 12, stores in each pointer its target and the distance to the next one.
func (m *machoFile) rebases() (table []byte) {
	header := cursor.At("fixups", m.fixups, 4)
	imageAt := uint64(header.U32())
	image := cursor.At("fixups", m.fixups, imageAt)
	left := len(m.data) / 8 // chains that overlap must not multiply the work
	for count := image.U32(); count > 0 && image.Err() == nil; count-- {
		offset := uint64(image.U32())
		c := cursor.At("fixups", m.fixups, imageAt+offset+4)
		pageSize, format, page := addr.File(c.U16()), c.U16(), m.Base+addr.File(c.U64())
		c.Skip(4) // max_valid_pointer
		if offset == 0 || format != chainedPointer64 && format != chainedPointer64Offset {
			continue
		}
		for pages := c.U16(); pages > 0 && c.Err() == nil && left > 0; pages, page, left = pages-1, page+pageSize, left-1 {
			first := c.U16()
			chain := m.BytesAt(page)
			for at, more := uint64(first), first != chainedStartNone; more && left > 0; left-- {
				link := cursor.At("pointer", chain, at)
				pointer := link.U64()
				target, next, binds := pointer&(1<<36-1), pointer>>51&0xfff, pointer>>63 != 0
				if format == chainedPointer64Offset {
					target += uint64(m.Base)
				}
				if !binds && link.Err() == nil {
					for _, word := range []uint64{uint64(page) + at, 0, target} {
						table = binary.LittleEndian.AppendUint64(table, word)
					}
				}
				at, more = at+4*next, next != 0
			}
		}
	}
	return table
}
