package perfdata

import (
	"cmp"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// simpleperf's kinds of file.
const (
	fileKernel = 0
	fileELF    = 2
	fileDex    = 3
)

// Symbols are the functions that simpleperf saw in use, by file. They name code whose binary stayed on the device.
type Symbols struct{ files map[string][]Symbol }

// Symbol is a function. Its start is an offset in its file or, in the kernel, an address.
type Symbol struct {
	Start addr.Offset
	Size  uint32
	Name  string // still mangled
}

// Lookup returns the function at an offset in a file.
func (s Symbols) Lookup(path string, at addr.Offset) (Symbol, bool) {
	list := s.files[path]
	i := sort.Search(len(list), func(i int) bool { return list[i].Start > at }) - 1
	if i < 0 || at-list[i].Start >= addr.Offset(list[i].Size) {
		return Symbol{}, false
	}
	return list[i], true
}

// Kernel returns the kernel's functions in order of address.
func (s Symbols) Kernel() []Symbol { return s.files[kernelPath] }

type symbolFile struct {
	path                   string
	kind                   uint64
	minAddress, minsOffset uint64
	symbols                []Symbol // by address, so far
}

func (s *Symbols) add(f symbolFile) {
	switch f.kind {
	case fileELF:
		for i := range f.symbols {
			f.symbols[i].Start += addr.Offset(f.minsOffset - f.minAddress)
		}
	case fileKernel:
		f.path = kernelPath
	case fileDex:
	default:
		return
	}
	slices.SortFunc(f.symbols, func(a, b Symbol) int { return cmp.Compare(a.Start, b.Start) })
	if s.files == nil {
		s.files = map[string][]Symbol{}
	}
	s.files[f.path] = f.symbols
}

// readFiles reads the older layout, of fixed fields.
func (s *Symbols) readFiles(list *cursor.Cursor) {
	for list.Len() > 0 {
		c := list.Sub(uint64(list.U32()))
		f := symbolFile{path: string(c.CString()), kind: uint64(c.U32()), minAddress: c.U64()}
		for n := c.U32(); n > 0 && c.Err() == nil; n-- {
			f.symbols = append(f.symbols, Symbol{addr.Offset(c.U64()), c.U32(), string(c.CString())})
		}
		// Before Android 10 the offset was not written, and without it the addresses cannot be placed.
		if f.kind == fileELF {
			f.minsOffset = c.U64()
		}
		if c.Err() == nil {
			s.add(f)
		}
	}
}

// readFiles2 reads the newer layout: FileFeature messages of simpleperf's record_file.proto.
func (s *Symbols) readFiles2(list *cursor.Cursor) {
	for list.Len() > 0 {
		var f symbolFile
		c := list.Sub(uint64(list.U32()))
		eachField(&c, func(field, number uint64, nested *cursor.Cursor) {
			switch field {
			case 1:
				f.path = string(nested.Bytes(nested.Len()))
			case 2:
				f.kind = number
			case 3:
				f.minAddress = number
			case 4:
				f.symbols = append(f.symbols, readSymbol(nested))
			case 6:
				eachField(nested, func(field, number uint64, _ *cursor.Cursor) {
					if field == 1 {
						f.minsOffset = number
					}
				})
			}
		})
		if c.Err() == nil {
			s.add(f)
		}
	}
}

func readSymbol(c *cursor.Cursor) (s Symbol) {
	eachField(c, func(field, number uint64, nested *cursor.Cursor) {
		switch field {
		case 1:
			s.Start = addr.Offset(number)
		case 2:
			s.Size = uint32(number)
		case 3:
			s.Name = string(nested.Bytes(nested.Len()))
		}
	})
	return s
}

// eachField walks a protocol buffer message of numbers, strings and messages.
func eachField(c *cursor.Cursor, visit func(field, number uint64, nested *cursor.Cursor)) {
	const varint, delimited = 0, 2
	for c.Len() > 0 {
		switch tag := c.ULEB(); tag & 7 {
		case varint:
			visit(tag>>3, c.ULEB(), &cursor.Cursor{})
		case delimited:
			nested := c.Sub(c.ULEB())
			visit(tag>>3, 0, &nested)
		default:
			c.Failf("field of wire type %d", tag&7)
		}
	}
}
