package cfi

import (
	"math"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxCIESize bounds what every lookup reads again. Real ones take a few dozen bytes.
const maxCIESize = 4096

// record is what CIEs and FDEs have in common (DWARF 5, 6.4.1; Linux Standard Base, Core, 10.6.1).
type record struct {
	body  cursor.Cursor
	end   uint64 // zero if the length is bad
	empty bool   // ends .eh_frame, and pads .debug_frame
	isCIE bool
	cie   uint64 // of an FDE: its CIE's offset
}

// cie is a common information entry.
type cie struct {
	codeFactor   uint64
	dataFactor   int64
	returnColumn arch.Reg
	word         int
	encoding     uint8 // of its FDEs' addresses
	augmented    bool  // its FDEs have augmentation data
	signal       bool
	program      cursor.Cursor
}

// fde is a frame description entry: the rules of one function.
type fde struct {
	cie     cie
	start   addr.File
	size    uint64
	program cursor.Cursor
}

// cieCache holds the CIEs that a pass over all entries has read, by offset. A single lookup passes nil.
type cieCache map[uint64]*cie

func (t *Table) readRecord(offset uint64) record {
	c := cursor.At(t.name, t.frames.Data, offset)
	length, idSize, cieID := uint64(c.U32()), 4, uint64(math.MaxUint32)
	if length == math.MaxUint32 {
		length = c.U64()
		if !t.eh {
			idSize, cieID = 8, math.MaxUint64
		}
	}
	r := record{body: c.Sub(length), empty: length == 0}
	if c.Err() != nil {
		return r
	}
	r.end = c.Pos()
	if r.empty {
		return r
	}
	here := r.body.Pos()
	id := r.body.Uint(idSize)
	if t.eh {
		r.isCIE, r.cie = id == 0, here-id
	} else {
		r.isCIE, r.cie = id == cieID, id
	}
	return r
}

func (t *Table) readFDE(offset uint64, cies cieCache) (fde, error) {
	r := t.readRecord(offset)
	c := &r.body
	if r.isCIE || r.empty {
		c.Failf("no FDE here")
	}
	if c.Err() != nil {
		return fde{}, c.Err()
	}
	var f fde
	if known := cies[r.cie]; known != nil {
		f.cie = *known
	} else {
		if f.cie = t.readCIE(r.cie); f.cie.program.Err() != nil {
			return fde{}, f.cie.program.Err()
		}
		if cies != nil {
			cies[r.cie] = new(f.cie)
		}
	}
	f.start = readPointer(c, f.cie.encoding, f.cie.word, t.frames.Addr)
	if t.arch == arch.ARM {
		f.start &^= 1 // the Thumb bit
	}
	f.size = readNumber(c, f.cie.encoding, f.cie.word)
	if f.cie.augmented {
		c.Skip(c.ULEB())
	}
	f.program = *c
	return f, c.Err()
}

// readCIE leaves any error in the result's program.
func (t *Table) readCIE(offset uint64) cie {
	r := t.readRecord(offset)
	c := &r.body
	if !r.isCIE || c.Len() > maxCIESize {
		c.Failf("no CIE here")
	}
	e := cie{word: t.arch.PtrSize()}
	version, augmentation := c.U8(), c.CString()
	switch version {
	case 1, 3:
	case 4:
		e.word = int(c.U8())
		if segment := c.U8(); segment != 0 {
			c.Failf("segmented addresses")
		}
	default:
		c.Failf("CIE version %d", version)
	}
	e.codeFactor, e.dataFactor = c.ULEB(), c.SLEB()
	var column uint64
	if version == 1 {
		column = uint64(c.U8())
	} else {
		column = c.ULEB()
	}
	if e.returnColumn = arch.Reg(column); column >= rule.Columns {
		c.Failf("return address in register %d", column)
	}
	e.augment(c, augmentation)
	e.program = *c
	return e
}

func (e *cie) augment(c *cursor.Cursor, letters []byte) {
	var data cursor.Cursor
	for i, letter := range letters {
		switch {
		case letter == 'z' && i == 0:
			e.augmented, data = true, c.Sub(c.ULEB())
		case letter == 'S':
			e.signal = true
		case letter == 'B', letter == 'G': // arm64's second signing key, and its tagged stacks
		case letter == 'R':
			e.encoding = data.U8()
		case letter == 'L':
			data.U8()
		case letter == 'P':
			readNumber(&data, data.U8(), e.word)
		default:
			c.Failf("augmentation %q", letter)
		}
	}
	if data.Err() != nil {
		c.Failf("bad augmentation data")
	}
}
