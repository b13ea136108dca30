package object

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// machoNameSize is the room for the name of a segment or a section. Longer ones are cut.
const machoNameSize = 16

// A section's type, and its attributes.
const (
	sTypeMask            = 0xff
	sZeroFill            = 0x1
	sSymbolStubs         = 0x8
	sLargeZeroFill       = 0xc
	sThreadLocalZeroFill = 0x12
	sInstructions        = 0x80000400 // pure, or some
)

type machoSection struct {
	flags                   uint32
	relocations             []byte
	firstIndirect, stubSize uint32
}

func machoName(c *cursor.Cursor) string { return string(paddedText(c, machoNameSize)) }

func (m *machoFile) readSegment(c *cursor.Cursor) {
	const protExecute = 4
	name := machoName(c)
	segment := Segment{Addr: addr.File(c.U64()), MemSize: c.U64(), Offset: addr.Offset(c.U64()), FileSize: c.U64()}
	c.Skip(4) // maxprot
	segment.Executable = c.U32()&protExecute != 0
	count := c.U32()
	c.Skip(4) // flags
	for ; count > 0 && c.Err() == nil; count-- {
		m.readSection(c, segment)
	}
	if name == "__TEXT" {
		m.Base = segment.Addr
	}
	if m.fileType == mhDSYM {
		segment.FileSize = 0 // dsymutil makes that of __TEXT span its copy of __eh_frame
	}
	if name != "__PAGEZERO" && name != "__DWARF" {
		m.Segments = append(m.Segments, segment)
	}
}

func (m *machoFile) readSection(c *cursor.Cursor, segment Segment) {
	s := &Section{file: m.File, Name: machoName(c)}
	c.Skip(machoNameSize) // segname
	s.Addr, s.Size = addr.File(c.U64()), c.U64()
	offset := uint64(c.U32())
	c.Skip(4) // align
	h := machoSection{relocations: m.linkEdit(c, "relocations", relocationSize), flags: c.U32(), firstIndirect: c.U32(), stubSize: c.U32()}
	c.Skip(4) // reserved3
	m.Sections, m.headers = append(m.Sections, s), append(m.headers, h)

	// The offset has 32 bits, which a large dSYM outgrows.
	if whole := uint64(segment.Offset) + uint64(s.Addr-segment.Addr); uint64(uint32(whole)) == offset && whole < uint64(len(m.data)) && offset != 0 {
		offset = whole
	}
	kind := h.flags & sTypeMask
	s.elfName = elfNameOf(s.Name)
	s.Executable, s.holdsStubs = h.flags&sInstructions != 0, kind == sSymbolStubs
	s.HasContent = offset != 0 && kind != sZeroFill && kind != sLargeZeroFill && kind != sThreadLocalZeroFill
	if !s.HasContent {
		return
	}
	s.stored = m.clip(offset, s.Size)
	if strings.HasPrefix(s.Name, "__zdebug_") { // from Go's linker
		s.readGNUCompression()
	}
}

// cutDebugNames are the DWARF sections whose names may not fit.
var cutDebugNames = []string{"line_str", "loclists", "rnglists", "str_offsets"}

// elfNameOf returns what ELF calls a section.
func elfNameOf(name string) string {
	switch name {
	case "__text", "__eh_frame", "__gopclntab", "__noptrdata":
		return "." + name[2:]
	case "__go_module":
		return ".go.module"
	}
	rest, ok := strings.CutPrefix(name, "__debug_")
	if !ok {
		if rest, ok = strings.CutPrefix(name, "__zdebug_"); !ok {
			return ""
		}
	}
	for _, whole := range cutDebugNames {
		if len(name) == machoNameSize && strings.HasPrefix(whole, rest) {
			rest = whole
		}
	}
	return ".debug_" + rest
}
