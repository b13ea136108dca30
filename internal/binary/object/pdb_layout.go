package object

import (
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object/msf"
)

// readLayout gives the PDB its image's sections, without content.
func (p *PDBStreams) readLayout(f *File) (err error) {
	if f.Sections, err = pdbSections(p.optionalStream(sectionsSlot)); err != nil {
		return err
	}
	for _, s := range f.Sections {
		s.file = f
		f.Segments = append(f.Segments, Segment{Addr: s.Addr, MemSize: s.Size, Executable: s.Executable})
	}
	linked := f.Sections
	if original := p.optionalStream(originalSectionsSlot); original.Size() > 0 {
		if linked, err = pdbSections(original); err != nil {
			return err
		}
		p.Moved, err = p.optionalStream(omapFromSourceSlot).Bytes()
		if err == nil {
			p.Original, err = p.optionalStream(omapToSourceSlot).Bytes()
		}
		if err == nil && (p.Moved.len() == 0) != (p.Original.len() == 0) {
			err = errors.New("one of the two tables is missing")
		}
		if err != nil {
			return fmt.Errorf("OMAP: %w", err)
		}
	}
	for _, s := range linked {
		p.SectionStarts = append(p.SectionStarts, addr.Rel(s.Addr))
	}
	return nil
}

func pdbSections(headers msf.Stream) ([]*Section, error) {
	const headerSize = 40
	var sections []*Section
	c := headers.Cursor("section headers", 0, min(headers.Size(), math.MaxUint16*headerSize))
	for c.Len() >= headerSize {
		s := &Section{Name: string(paddedText(&c, 8)), Size: uint64(c.U32()), Addr: addr.File(c.U32())}
		c.Skip(20)
		s.Executable = c.U32()&pe.IMAGE_SCN_MEM_EXECUTE != 0
		sections = append(sections, s)
	}
	return sections, c.Err()
}

// OMAP translates the addresses of an image whose code was rearranged after linking, as much of
// Windows was. It lists where each block starts and where it went. An empty one changes nothing.
type OMAP []byte

func (m OMAP) len() int { return len(m) / 8 }

func (m OMAP) entry(i int) (from, to addr.Rel) {
	return addr.Rel(binary.LittleEndian.Uint32(m[8*i:])), addr.Rel(binary.LittleEndian.Uint32(m[8*i+4:]))
}

// Block is a run of addresses that moved together, from Start up to End.
type Block struct {
	Start, End addr.Rel
	To         addr.Rel // where Start went
}

// Translate returns where a went and the block that holds it, or false if it has no counterpart.
func (m OMAP) Translate(a addr.Rel) (addr.Rel, Block, bool) {
	if m.len() == 0 {
		return a, Block{End: math.MaxUint32}, true
	}
	i := sort.Search(m.len(), func(i int) bool { from, _ := m.entry(i); return from > a }) - 1
	if i < 0 {
		return 0, Block{}, false
	}
	b := m.block(i)
	return b.To + a - b.Start, b, b.To != 0
}

func (m OMAP) block(i int) Block {
	b := Block{End: math.MaxUint32}
	if b.Start, b.To = m.entry(i); i+1 < m.len() {
		b.End, _ = m.entry(i + 1)
	}
	return b
}

// Blocks yields the table's blocks in order. To is zero in those that have no counterpart.
func (m OMAP) Blocks() iter.Seq[Block] {
	return func(yield func(Block) bool) {
		for i := range m.len() {
			if !yield(m.block(i)) {
				return
			}
		}
	}
}
