package pdb

import (
	"cmp"
	"math"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

const maxInlineDepth = 1024

// The opcodes of an inline site's binary annotations.
const (
	opEnd                           = 0  // padding
	opCodeOffset                    = 1  // offset
	opChangeCodeOffsetBase          = 2  // which part of the procedure; 0 is the main one
	opChangeCodeOffset              = 3  // delta
	opChangeCodeLength              = 4  // length
	opChangeFile                    = 5  // file ID
	opChangeLineOffset              = 6  // signed delta
	opChangeCodeOffsetAndLineOffset = 11 // signed line delta << 4 | code delta
	opChangeCodeLengthAndCodeOffset = 12 // length, delta
	opLast                          = 13 // the others have one operand, about columns and statements
)

// body is a decoded procedure.
type body struct {
	name    string
	isThunk bool
	sites   []site
	depths  [][]siteRow // the rows of the sites at each depth of nesting
}

// site is one inlined call.
type site struct {
	inlinee uint32
	parent  int32 // -1 for a call in the procedure itself
}

type siteRow struct {
	row
	site int32
}

// body never returns nil: with an error, it lacks what was damaged.
func (m *module) body(p *procedure) (*body, error) {
	return p.body.get(func() (*body, error) {
		b := &body{}
		all := cursor.At("symbols", m.symbols, uint64(p.at))
		var h header
		for r := range records(&all) {
			h, _ = m.readHeader(r) // listing it has checked it
			break
		}
		b.isThunk = h.kind == sThunk32
		var nameErr error
		b.name, nameErr = m.procedureName(h)
		inner := all.Sub(min(uint64(h.endAt)-all.Pos(), all.Len()))
		err := m.readSites(b, p, &inner)
		if err != nil {
			b.depths = nil
		}
		return b, within(b.name, cmp.Or(err, nameErr))
	})
}

func (m *module) readSites(b *body, p *procedure, inner *cursor.Cursor) error {
	parent, depth := int32(-1), 0
scan:
	for r := range records(inner) {
		switch r.kind {
		case sGProc32, sLProc32, sGProc32ID, sLProc32ID, sThunk32:
			break scan // what follows is not this procedure's
		case sInlineSiteEnd:
			if depth > 0 {
				parent, depth = b.sites[parent].parent, depth-1
			}
		case sInlineSite, sInlineSite2:
			c := r.cursor()
			c.Skip(8) // links to other records
			inlinee := c.U32()
			if r.kind == sInlineSite2 {
				c.Skip(4) // how often the profile saw it called
			}
			if depth == maxInlineDepth {
				c.Failf("inlined more than %d deep", maxInlineDepth)
			}
			origins, err := m.origins.get(m.readOrigins)
			origin, known := origins[inlinee]
			if depth == len(b.depths) {
				b.depths = append(b.depths, nil)
			}
			index := int32(len(b.sites))
			annotate(&c, p.parts, origin, func(r row) {
				if !known {
					r.position = nowhere
				}
				b.depths[depth] = append(b.depths[depth], siteRow{r, index})
			})
			if err := cmp.Or(err, c.Err()); err != nil {
				return err
			}
			b.sites = append(b.sites, site{inlinee, parent})
			parent, depth = index, depth+1
		}
	}
	for i, rows := range b.depths {
		b.depths[i] = arrange(rows)
	}
	return inner.Err()
}

var nowhere = position{file: math.MaxUint32}

// annotate runs an inline site's annotations, which tell its code and lines.
func annotate(c *cursor.Cursor, parts []extent, at position, emit func(row)) {
	part, offset := parts[0], uint32(0)
	var open struct { // the row that waits to learn its end
		is     bool
		offset uint32
		at     position
	}
	finish := func(end uint32) {
		if end = min(end, part.size()); open.is && open.offset < end {
			emit(row{extent{part.start + addr.Rel(open.offset), part.start + addr.Rel(end)}, open.at})
		}
		open.is = false
	}
	begin := func(delta uint32) {
		offset += delta
		finish(offset)
		open.is, open.offset, open.at = true, offset, at
	}
	for c.Len() > 0 {
		op := compressed(c)
		if op == opEnd {
			break
		}
		switch operand := compressed(c); op {
		case opCodeOffset:
			offset = operand
		case opChangeCodeOffsetBase:
			part, offset, open.is = extent{}, 0, false
			if uint64(operand) < uint64(len(parts)) {
				part = parts[operand]
			}
		case opChangeCodeOffset:
			begin(operand)
		case opChangeCodeLength:
			offset += operand
			finish(offset)
		case opChangeFile:
			at.file = operand
		case opChangeLineOffset:
			at.line += signed(operand)
		case opChangeCodeOffsetAndLineOffset:
			at.line += signed(operand >> 4)
			begin(operand & 0xf)
		case opChangeCodeLengthAndCodeOffset:
			// Unlike opChangeCodeLength, this leaves the offset at the row's start.
			begin(compressed(c))
			finish(offset + operand)
		default:
			if op > opLast {
				c.Failf("unknown annotation %d", op)
			}
		}
	}
}

// compressed reads a big-endian number of 1, 2 or 4 bytes, whose first bits tell its length.
func compressed(c *cursor.Cursor) uint32 {
	switch first := uint32(c.U8()); {
	case first < 0x80:
		return first
	case first < 0xc0:
		return first&0x3f<<8 | uint32(c.U8())
	case first < 0xe0:
		return first&0x1f<<24 | uint32(c.U8())<<16 | uint32(c.U8())<<8 | uint32(c.U8())
	}
	c.Failf("bad number in an annotation")
	return 0
}

// signed decodes a magnitude with the sign in its lowest bit, as a number to add.
func signed(operand uint32) uint32 {
	if operand&1 != 0 {
		return -(operand >> 1)
	}
	return operand >> 1
}

// inlinedAt returns the inlined calls at a, innermost first, with room for the real function.
func (m *module) inlinedAt(b *body, a addr.Rel) (frames []Frame, damage error) {
	chain := make([]*siteRow, 0, 16)
	parent := int32(-1)
	for _, rows := range b.depths {
		r := find(rows, a)
		if r == nil || b.sites[r.site].parent != parent {
			break
		}
		chain, parent = append(chain, r), r.site
	}
	frames = make([]Frame, len(chain), len(chain)+1)
	for i, r := range chain {
		frame := m.frameAt(r.position)
		var err error
		frame.Name, err = m.inlineeName(b.sites[r.site].inlinee)
		frames[len(chain)-1-i], damage = frame, cmp.Or(damage, err)
	}
	return frames, damage
}
