package object

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// From <mach-o/nlist.h>.
const (
	nlistSize = 16

	nStab     = 0xe0
	nTypeMask = 0x0e
	nSect     = 0x0e
	nExt      = 0x01
	nWeakDef  = 0x80 // in desc
)

type nlist struct {
	name          uint32
	kind, section uint8
	desc          uint16
	value         uint64
}

func (n nlist) isDefined() bool { return n.kind&nStab == 0 && n.kind&nTypeMask == nSect }

func (m *machoFile) nlistCount() uint32 { return uint32(len(m.nlists) / nlistSize) }

// nlist returns the zero entry, an undefined symbol, for an index past the end.
func (m *machoFile) nlist(index uint32) nlist {
	c := cursor.At("symbol table", m.nlists, uint64(index)*nlistSize)
	return nlist{c.U32(), c.U8(), c.U8(), c.U16(), c.U64()}
}

// text returns an entry's name as it is stored.
func (m *machoFile) text(n nlist) []byte {
	if n.name == 0 {
		return nil
	}
	return cutName(cursor.At("symbol names", m.names, uint64(n.name)))
}

// sourceName drops the underscore that compilers put before every name but those of Objective-C methods.
func sourceName(stored []byte) string { return string(bytes.TrimPrefix(stored, []byte("_"))) }

// isStripped reports that no local symbol is left. Apple's strip leaves a note in their place, radr://5614542.
func (m *machoFile) isStripped() bool {
	return m.hasDysymtab && (m.localCount == 0 || m.localCount == 1 && m.nlist(m.firstLocal).kind&nStab != 0)
}

func (m *machoFile) symbols() SymbolTable {
	if len(m.nlists) == 0 || m.isStripped() && m.fileType != mhObject {
		return nil
	}
	return machoSymbols{m}
}

func (m *machoFile) exports() SymbolTable {
	switch {
	case len(m.trie) > 0:
		return lazyExports{m}
	case len(m.nlists) > 0 && m.symbols() == nil:
		return machoSymbols{m}
	}
	return nil
}

// machoSymbols is LC_SYMTAB. It states no sizes, and no types.
type machoSymbols struct{ *machoFile }

func (t machoSymbols) Code() iter.Seq2[uint32, Symbol] {
	return func(yield func(uint32, Symbol) bool) {
		for i := range t.nlistCount() {
			if s, ok := t.code(t.nlist(i)); ok && !yield(i, s) {
				return
			}
		}
	}
}

func (t machoSymbols) Symbol(index uint32) Symbol {
	s, _ := t.code(t.nlist(index))
	return s
}

func (t machoSymbols) Name(index uint32) (name string, obsolete bool) {
	return sourceName(t.text(t.nlist(index))), false
}

// code converts an entry, or reports false if it names no code.
func (t machoSymbols) code(n nlist) (Symbol, bool) {
	if !n.isDefined() || n.section == 0 || int(n.section) > len(t.Sections) {
		return Symbol{}, false
	}
	// __mh_execute_header claims the first section, and lies before it.
	in := t.Sections[n.section-1]
	if !in.Executable || n.value-uint64(in.Addr) >= in.Size {
		return Symbol{}, false
	}
	s := Symbol{Addr: addr.File(n.value), Limit: in.Addr + addr.File(in.Size)}
	switch c := cursor.At("symbol names", t.names, uint64(n.name)); c.U8() {
	case 0:
		return Symbol{}, false
	case 'l', 'L': // the assembler's own, such as ltmp0
		s.Kind = Label
	}
	switch {
	case n.kind&nExt == 0:
		s.Binding = Local
	case n.desc&nWeakDef != 0:
		s.Binding = Weak
	default:
		s.Binding = Global
	}
	return s, n.name != 0
}

// stubs follows the indirect symbol table, which has an entry for each stub.
func (m *machoFile) stubs() []Stub {
	var stubs []Stub
	left := len(m.indirect) / 4 // sections that share entries must not multiply the work
	for i, s := range m.Sections {
		h := m.headers[i]
		if !s.holdsStubs || h.stubSize == 0 {
			continue
		}
		c, size := cursor.At("indirect symbol table", m.indirect, 4*uint64(h.firstIndirect)), uint64(h.stubSize)
		for at := uint64(0); s.Size-at >= size && c.Len() >= 4 && left > 0; at, left = at+size, left-1 {
			// The marks for a local or absolute target are indexes past the end.
			stubs = append(stubs, Stub{Addr: s.Addr + addr.File(at), Size: size, Target: sourceName(m.text(m.nlist(c.U32())))})
		}
	}
	slices.SortFunc(stubs, func(a, b Stub) int { return cmp.Compare(a.Addr, b.Addr) })
	return stubs
}
