package object

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

const coffSymbolSize = 18

// coffSymbols is the table that MinGW's linkers and Go leave in an image. Microsoft's leaves none.
type coffSymbols struct {
	file           *peFile
	entries, names []byte
}

type coffSymbol struct {
	name        cursor.Cursor // at its first byte
	value       uint32
	section     uint16 // counts from 1
	kind        uint16
	class, more uint8 // more counts the auxiliary entries that follow
}

// locate finds the table, and the long names behind it.
func (t *coffSymbols) locate(at, count uint64) error {
	t.entries = t.file.clip(at, count*coffSymbolSize)
	namesAt := at + count*coffSymbolSize
	c := cursor.At("COFF symbol table", t.file.data, namesAt)
	size := uint64(c.U32())
	if t.names = t.file.clip(namesAt, size); count > 0 && c.Err() != nil || uint64(len(t.names)) < size {
		return fmt.Errorf("the file is cut short or corrupt: its symbol table at %#x does not fit in it", at)
	}
	return nil
}

func (p *peFile) symbols() SymbolTable {
	if len(p.coff.entries) == 0 {
		return nil
	}
	return &p.coff
}

func (t *coffSymbols) read(index uint32) coffSymbol {
	c := cursor.At("COFF symbol table", t.entries, uint64(index)*coffSymbolSize)
	s := coffSymbol{name: c.Sub(8), value: c.U32(), section: c.U16(), kind: c.U16(), class: c.U8(), more: c.U8()}
	if long := s.name; long.U32() == 0 {
		s.name = cursor.At("symbol names", t.names, uint64(long.U32()))
	}
	return s
}

func (t *coffSymbols) Code() iter.Seq2[uint32, Symbol] {
	return func(yield func(uint32, Symbol) bool) {
		for i := uint64(0); i < uint64(len(t.entries))/coffSymbolSize; i++ {
			raw := t.read(uint32(i))
			if s, ok := t.code(raw); ok && !yield(uint32(i), s) {
				return
			}
			i += uint64(raw.more)
		}
	}
}

func (t *coffSymbols) Symbol(index uint32) Symbol {
	s, _ := t.code(t.read(index))
	return s
}

// code converts an entry, or reports false if it names no code.
func (t *coffSymbols) code(raw coffSymbol) (Symbol, bool) {
	const external, static, label, weakExternal, function = 2, 3, 6, 105, 0x20
	if raw.section == 0 || int(raw.section) > len(t.file.Sections) {
		return Symbol{}, false
	}
	section := t.file.Sections[raw.section-1]
	// Each object file's part of a section has a symbol too, such as .text$mn.
	if first := raw.name.U8(); !section.Executable || uint64(raw.value) >= section.Size || first == 0 || first == '.' || first == '$' {
		return Symbol{}, false
	}
	s := Symbol{Addr: section.Addr + addr.File(raw.value), Limit: section.Addr + addr.File(section.Size), Kind: Label}
	if raw.kind&0xf0 == function {
		s.Kind = Function
	} else if isConstructorList(raw.name) {
		s.Size = 2 * uint64(t.file.Arch.PtrSize()) // its marks of start and end; exception tables may follow
	}
	switch raw.class {
	case external:
		s.Binding = Global
	case weakExternal:
		s.Binding = Weak
	case static, label:
		s.Binding = Local
	default:
		return Symbol{}, false
	}
	return s, true
}

// isConstructorList knows the data that GNU ld puts at the end of the code.
func isConstructorList(name cursor.Cursor) bool {
	const longest = len("___CTOR_LIST__\x00")
	return bytes.Contains(name.Bytes(min(name.Len(), uint64(longest))), []byte("TOR_LIST__\x00"))
}

func (t *coffSymbols) Name(index uint32) (name string, obsolete bool) {
	name = string(cutName(t.read(index).name))
	if t.file.Arch == arch.I386 {
		return undecorate(name, true), false
	}
	return name, false
}

// undecorate removes what x86's calling conventions add to a name: _cdecl, _stdcall@8, @fastcall@8, vectorcall@@8.
// Exports and imports have lost cdecl's underscore already.
func undecorate(name string, underscored bool) string {
	if strings.HasPrefix(name, "?") {
		return name
	}
	bare := strings.TrimRight(name, "0123456789")
	switch {
	case len(bare) == len(name) || len(bare) < 2 || !strings.HasSuffix(bare, "@"):
		if !underscored {
			return name
		}
		return strings.TrimPrefix(name, "_")
	case strings.HasSuffix(bare, "@@"):
		return bare[:len(bare)-2]
	case bare[0] == '@', bare[0] == '_' && (underscored || !strings.HasPrefix(bare, "_Z")):
		bare = bare[1:]
	}
	return bare[:len(bare)-1]
}
