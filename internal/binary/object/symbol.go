package object

import (
	"iter"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// MaxNameLength bounds a symbol's name. A longer one is cut.
const MaxNameLength = 64 << 10

// Binding is how far a symbol's name is visible.
type Binding uint8

// The bindings.
const (
	Local Binding = iota
	Weak
	Global
)

// SymbolKind is what a symbol says of the code at its address.
type SymbolKind uint8

// The kinds of symbols.
const (
	Function SymbolKind = iota
	// IndirectFunction is an IFUNC: its address is that of the resolver, which picks an implementation.
	IndirectFunction
	// Label has no type. Assembly code has them for functions and for places inside functions alike.
	Label
)

// Symbol is a named place in a file's code.
type Symbol struct {
	Addr    addr.File // without the Thumb bit
	Size    uint64    // 0 if it is not stated
	Limit   addr.File // the end of its section
	Binding Binding
	Kind    SymbolKind
}

// SymbolTable reads a table in place. Names come apart from symbols, since a profile needs few of them.
type SymbolTable interface {
	// Code yields the symbols that lie in code, each with its index.
	Code() iter.Seq2[uint32, Symbol]
	// Symbol returns a symbol that Code has yielded.
	Symbol(index uint32) Symbol
	// Name returns a symbol's name without its version, and whether it is kept only for old programs.
	Name(index uint32) (name string, obsolete bool)
}

// Symbols returns the full symbol table, or nil if the file is stripped.
func (f *File) Symbols() SymbolTable { return f.format.symbols() }

// Exports returns the table that the dynamic loader uses, or nil if there is none.
func (f *File) Exports() SymbolTable { return f.format.exports() }

// PlainName removes from a name in the file's DWARF what x86's calling conventions add on Windows.
func (f *File) PlainName(name string) string {
	switch {
	case f.Kind != PE || f.Arch != arch.I386:
		return name
	case strings.HasPrefix(name, "_"): // its own: the one that the symbol gets is not in DWARF
		return undecorate("_"+name, true)
	}
	return undecorate(name, false)
}

// Stub is a piece of code from the linker that passes a call on through a pointer: a PLT entry, or its like.
type Stub struct {
	Addr addr.File
	Size uint64
	// Target is the function that is called. It is empty for an IFUNC of the same file, which Resolver identifies.
	Target   string
	Resolver addr.File
}

// Stubs decodes the file's stubs and returns them in order of address. It reads all dynamic relocations.
func (f *File) Stubs() []Stub { return f.format.stubs() }

// InStubSection reports cheaply whether a may be in one of the Stubs.
func (f *File) InStubSection(a addr.File) bool {
	if p, ok := f.format.(*peFile); ok {
		return p.mayBeStub(a)
	}
	return slices.ContainsFunc(f.Sections, func(s *Section) bool { return uint64(a-s.Addr) < s.Size && (s.holdsStubs || isPLT(s)) })
}
