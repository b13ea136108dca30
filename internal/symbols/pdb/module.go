package pdb

import (
	"cmp"
	"iter"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Kinds of symbol records.
const (
	sThunk32       = 0x1102
	sRegister      = 0x1106
	sUDT           = 0x1108
	sBPRel32       = 0x110b
	sPub32         = 0x110e
	sLProc32       = 0x110f
	sGProc32       = 0x1110
	sRegRel32      = 0x1111
	sCompile2      = 0x1116
	sTrampoline    = 0x112c
	sSepCode       = 0x1132
	sCompile3      = 0x113c
	sLocal         = 0x113e
	sLProc32ID     = 0x1146
	sGProc32ID     = 0x1147
	sInlineSite    = 0x114d
	sInlineSiteEnd = 0x114e
	sInlineSite2   = 0x115d
)

const (
	signatureC13 = 4
	languageCPP  = 1
)

// module is an index of what one object file put in the image.
type module struct {
	*layout
	symbols []byte
	chunks  []chunk
	isCPP   bool
	// hasTypes is false after clang's -gline-tables-only, which calls every function's type void().
	hasTypes bool
	subsections
}

// procedure is a function or a thunk.
type procedure struct {
	at uint32 // the offset of its record
	// parts is the main code and then the separated pieces, in the order by which inline sites number them.
	parts []extent
	body  lazy[*body]
}

// chunk is a piece of a procedure, or else a trampoline.
type chunk struct {
	extent
	procedure *procedure
	target    addr.Rel
}

// record is a symbol record. Its fields are its bytes after the kind.
type record struct {
	at     uint32
	kind   uint16
	fields []byte
}

func (r record) cursor() cursor.Cursor { return cursor.New("symbol record", r.fields) }

// records yields the records from c's position on. It leaves damage in c.
func records(c *cursor.Cursor) iter.Seq[record] {
	return func(yield func(record) bool) {
		for c.Len() > 0 {
			at, header := uint32(c.Pos()), c.U32()
			fields := c.Bytes(uint64(uint16(header)) - 2)
			if c.Err() != nil || !yield(record{at, uint16(header >> 16), fields}) {
				return
			}
		}
	}
}

func (l *layout) readModule(entry *moduleEntry) (*module, error) {
	stream := l.reader.streams.Stream(entry.stream)
	if entry.symbolsSize == 0 && entry.linesSize == 0 {
		return nil, nil
	}
	m := &module{layout: l}
	var err error
	if m.symbols, err = stream.Slice(0, uint64(entry.symbolsSize)); err != nil {
		return nil, err
	}
	lines := stream.Cursor("lines", uint64(entry.symbolsSize)+uint64(entry.c11Size), uint64(entry.linesSize))
	if err := cmp.Or(m.listChunks(), m.listSubsections(lines)); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *module) listChunks() error {
	all := cursor.New("symbols", m.symbols)
	if all.Len() == 0 {
		return nil
	}
	if signature := all.U32(); signature != signatureC13 {
		all.Failf("CodeView of version %d, from before Visual C++ 7", signature)
	}
	var last *procedure
	var strays []separated
	for r := range records(&all) {
		switch r.kind {
		case sLocal, sRegRel32, sBPRel32, sRegister, sUDT:
			m.hasTypes = true
		case sCompile2, sCompile3:
			m.isCPP = m.isCPP || len(r.fields) > 0 && r.fields[0] == languageCPP
		case sGProc32, sLProc32, sGProc32ID, sLProc32ID, sThunk32:
			header, err := m.readHeader(r)
			if err != nil {
				all.Fail(err)
			}
			last = &procedure{at: r.at, parts: []extent{header.extent}}
			m.chunks = append(m.chunks, chunk{extent: header.extent, procedure: last})
		case sSepCode:
			// It follows its procedure, as a rule.
			if s := m.readSeparated(r); last != nil && last.holds(s.parent) {
				m.adopt(last, s.extent)
			} else {
				strays = append(strays, s)
			}
		case sTrampoline:
			c := r.cursor()
			c.Skip(2) // its type
			size, offset, targetOffset, section, targetSection := c.U16(), c.U32(), c.U32(), c.U16(), c.U16()
			m.chunks = append(m.chunks, chunk{
				extent: m.reader.place(section, offset, uint32(size)),
				target: m.reader.place(targetSection, targetOffset, 0).start,
			})
		}
	}
	m.chunks = arrange(m.chunks)
	known := m.chunks
	for _, s := range strays {
		if c := find(known, s.parent); c != nil && c.procedure != nil {
			m.adopt(c.procedure, s.extent)
		}
	}
	if len(strays) > 0 {
		m.chunks = arrange(m.chunks)
	}
	return all.Err()
}

// separated is code that the optimiser has moved away from its procedure, because it seldom runs.
type separated struct {
	extent
	parent addr.Rel
}

func (m *module) readSeparated(r record) separated {
	c := r.cursor()
	c.Skip(8) // links to other records
	size := c.U32()
	c.Skip(4) // flags
	offset, parentOffset, section, parentSection := c.U32(), c.U32(), c.U16(), c.U16()
	return separated{m.reader.place(section, offset, size), m.reader.place(parentSection, parentOffset, 0).start}
}

// holds looks in the parts in which the next separated piece may have its parent.
func (p *procedure) holds(a addr.Rel) bool {
	return p.parts[0].holds(a) || p.parts[len(p.parts)-1].holds(a)
}

func (m *module) adopt(p *procedure, part extent) {
	p.parts = append(p.parts, part)
	m.chunks = append(m.chunks, chunk{extent: part, procedure: p})
}

// header is the record that opens a procedure.
type header struct {
	extent
	kind      uint16
	endAt     uint32 // the offset of the record that closes it
	typeIndex uint32
	name      []byte
}

func (m *module) readHeader(r record) (header, error) {
	h, c := header{kind: r.kind}, r.cursor()
	c.Skip(4)
	h.endAt = c.U32()
	c.Skip(4)
	if r.kind == sThunk32 {
		offset, section, size := c.U32(), c.U16(), c.U16()
		h.extent = m.reader.place(section, offset, uint32(size))
	} else {
		size := c.U32()
		c.Skip(8) // where the prologue ends and the epilogue starts
		h.typeIndex = c.U32()
		offset, section := c.U32(), c.U16()
		h.extent = m.reader.place(section, offset, size)
	}
	c.Skip(1) // flags, or the kind of thunk
	h.name = c.CString()
	return h, c.Err()
}
