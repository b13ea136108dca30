package pdb

import (
	"iter"
	"math"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// maxAliases bounds the names that are tried for code into which many functions were folded.
const maxAliases = 256

// publics searches the linker's symbols in place.
type publics struct {
	*Reader
	byAddress []byte // offsets of records, in order of section and offset
}

func (r *Reader) readPublics() (*publics, error) {
	const headerSize = 28
	stream := r.streams.Publics
	if stream.Size() == 0 {
		return &publics{Reader: r}, nil
	}
	c := stream.Cursor("public symbols", 0, headerSize)
	hashSize, mapSize := c.U32(), c.U32()
	if c.Err() != nil {
		return nil, c.Err()
	}
	byAddress, err := stream.Slice(headerSize+uint64(hashSize), uint64(mapSize))
	if err != nil {
		return nil, within("public symbols", err)
	}
	return &publics{r, byAddress}, nil
}

const publicNameAt = 14 // in an S_PUB32 record

func (p *publics) len() int { return len(p.byAddress) / 4 }

func (p *publics) recordAt(i int) uint64 {
	c := cursor.At("", p.byAddress, 4*uint64(i))
	return uint64(c.U32())
}

// address returns a symbol's address, or one that keeps the order if it has none.
func (p *publics) address(i int) addr.Rel {
	c := p.streams.SymbolRecords.Cursor("public symbol", p.recordAt(i), publicNameAt)
	c.Skip(2)
	kind := c.U16()
	c.Skip(4) // flags; assemblers do not mark their functions as such
	offset, section := c.U32(), c.U16()
	if kind != sPub32 || int(section) > len(p.streams.SectionStarts) { // as absolute symbols are
		return math.MaxUint32
	}
	return p.place(section, offset, 0).start
}

func (p *publics) name(i int) string {
	name, _ := p.streams.SymbolRecords.CString(p.recordAt(i)+publicNameAt, object.MaxNameLength)
	return p.file.Undecorate(name)
}

// from returns the first symbol at or after a.
func (p *publics) from(a addr.Rel) int {
	return sort.Search(p.len(), func(i int) bool { return p.address(i) >= a })
}

func (p *publics) namesAt(a addr.Rel) iter.Seq[string] {
	return func(yield func(string) bool) {
		first := p.from(a)
		for i := first; i < min(p.len(), first+maxAliases); i++ {
			if p.address(i) != a || !yield(p.name(i)) {
				return
			}
		}
	}
}

// publicIn names a after the symbol before it, if that lies in the same room.
func (r *Reader) publicIn(room extent, a addr.Rel) (string, extent, error) {
	p, err := r.publics()
	if err != nil {
		return "", extent{}, err
	}
	next := p.from(a + 1)
	if next == 0 {
		return "", extent{}, nil
	}
	bounds := extent{p.address(next - 1), room.end}
	if next < p.len() {
		bounds.end = min(bounds.end, p.address(next))
	}
	if bounds.start >= room.start && bounds.holds(a) {
		for name := range p.namesAt(bounds.start) {
			return name, bounds, nil
		}
	}
	return "", extent{}, nil
}

// IsFolded reports whether several public functions start at a, as after identical code folding.
func (r *Reader) IsFolded(a addr.Rel) bool {
	linked, _, ok := r.streams.Original.Translate(a)
	p, err := r.publics()
	if !ok || err != nil {
		return false
	}
	second := p.from(linked) + 1
	return second < p.len() && p.address(second) == linked
}
