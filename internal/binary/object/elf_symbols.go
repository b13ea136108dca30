package object

import (
	"bytes"
	"debug/elf"
	"iter"
	"math"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// elfSymbols is a .symtab or a .dynsym.
type elfSymbols struct {
	file     *elfFile
	entries  []byte
	names    []byte
	versions []byte // .gnu.version, if the table has one
}

type elfSymbol struct {
	name        uint32
	info        uint8
	section     elf.SectionIndex
	value, size uint64
}

func (e *elfFile) symbols() SymbolTable { return e.firstTable(elf.SHT_SYMTAB) }

func (e *elfFile) exports() SymbolTable {
	if len(e.headers) == 0 {
		return e.loaderSymbols()
	}
	return e.firstTable(elf.SHT_DYNSYM)
}

func (e *elfFile) firstTable(kind elf.SectionType) SymbolTable {
	for i, h := range e.headers {
		if h.kind != kind {
			continue
		}
		t := e.tableIn(uint32(i))
		for _, v := range e.headers {
			if v.kind == elf.SHT_GNU_VERSYM && v.link == uint32(i) {
				t.versions = e.clip(v.offset, v.size)
			}
		}
		return t
	}
	return nil
}

// tableIn returns the table in a section, or an empty one.
func (e *elfFile) tableIn(section uint32) *elfSymbols {
	t := &elfSymbols{file: e}
	if count := uint64(len(e.headers)); uint64(section) < count && uint64(e.headers[section].link) < count {
		h := e.headers[section]
		names := e.headers[h.link]
		t.entries, t.names = e.clip(h.offset, h.size), e.clip(names.offset, names.size)
	}
	return t
}

func (e *elfFile) symbolSize() uint64 {
	if e.word == 8 {
		return elf.Sym64Size
	}
	return elf.Sym32Size
}

// read returns the zero entry, an undefined symbol, for an index past the end.
func (t *elfSymbols) read(index uint32) elfSymbol {
	c := cursor.At("symbol table", t.entries, uint64(index)*t.file.symbolSize())
	s := elfSymbol{name: c.U32()}
	if t.file.word == 4 {
		s.value, s.size = uint64(c.U32()), uint64(c.U32())
	}
	s.info = c.U8()
	c.Skip(1) // st_other
	s.section = elf.SectionIndex(c.U16())
	if t.file.word == 8 {
		s.value, s.size = c.U64(), c.U64()
	}
	return s
}

func (t *elfSymbols) Code() iter.Seq2[uint32, Symbol] {
	return func(yield func(uint32, Symbol) bool) {
		for i := range uint32(min(uint64(len(t.entries))/t.file.symbolSize(), math.MaxUint32)) {
			if s, ok := t.code(t.read(i)); ok && !yield(i, s) {
				return
			}
		}
	}
}

func (t *elfSymbols) Symbol(index uint32) Symbol {
	s, _ := t.code(t.read(index))
	return s
}

// code converts an entry, or reports false if it names no code.
func (t *elfSymbols) code(raw elfSymbol) (Symbol, bool) {
	s := Symbol{Addr: addr.File(raw.value), Size: raw.size}
	switch elf.ST_TYPE(raw.info) {
	case elf.STT_FUNC:
		s.Kind = Function
	case elf.STT_GNU_IFUNC:
		s.Kind = IndirectFunction
	case elf.STT_NOTYPE:
		s.Kind = Label
	default:
		return Symbol{}, false
	}
	switch elf.ST_BIND(raw.info) {
	case elf.STB_LOCAL:
		s.Binding = Local
	case elf.STB_WEAK:
		s.Binding = Weak
	default:
		s.Binding = Global
	}
	if t.file.Arch == arch.ARM {
		s.Addr &^= 1
	}
	var inCode bool
	if s.Limit, inCode = t.file.codeEnd(raw.section, s.Addr); !inCode {
		return Symbol{}, false
	}
	// Mapping symbols ($a, $t, $x, $d) and notes for tools (.L1, .annobin_x) are no names.
	c := cursor.At("symbol names", t.names, uint64(raw.name))
	if c.Len() == 0 || raw.name == 0 {
		return Symbol{}, false
	}
	if s.Kind == Label {
		if first := c.U8(); first == '$' || first == '.' {
			return Symbol{}, false
		}
	}
	return s, true
}

// codeEnd returns the end of the code that holds a symbol, or reports false if the symbol is elsewhere.
func (e *elfFile) codeEnd(section elf.SectionIndex, a addr.File) (addr.File, bool) {
	switch {
	case section == elf.SHN_UNDEF || (section >= elf.SHN_LORESERVE && section != elf.SHN_XINDEX):
	case section != elf.SHN_XINDEX && int(section) < len(e.Sections):
		s := e.Sections[section]
		return s.Addr + addr.File(s.Size), s.Executable && uint64(a-s.Addr) < s.Size
	default:
		for _, s := range e.Segments {
			if s.Executable && uint64(a-s.Addr) < s.MemSize {
				return s.Addr + addr.File(s.MemSize), true
			}
		}
	}
	return 0, false
}

func (t *elfSymbols) Name(index uint32) (name string, obsolete bool) {
	c := cursor.At("symbol names", t.names, uint64(t.read(index).name))
	text := cutName(c)
	// A .symtab spells the current version name@@V and others name@V. A .dynsym has a bit for it.
	if at := bytes.IndexByte(text, '@'); at > 0 {
		return string(text[:at]), !bytes.HasPrefix(text[at:], []byte("@@"))
	}
	if t.versions == nil {
		return string(text), false
	}
	const versymHidden = 0x8000
	c = cursor.At("symbol versions", t.versions, 2*uint64(index))
	return string(text), c.U16()&versymHidden != 0
}
