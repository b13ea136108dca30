package object

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// From <mach-o/reloc.h>, and its parts for each processor.
const (
	relocationSize = 8

	relocUnsigned        = 0
	relocSubtractorARM64 = 1
	relocSubtractorAMD64 = 5
)

type relocation struct {
	offset, size uint64 // in the section
	symbol       uint32
	toSymbol     bool // otherwise it is to a section, and the place holds the whole address already
	kind         uint32
}

func (h machoSection) allRelocations() iter.Seq[relocation] {
	return func(yield func(relocation) bool) {
		for c := cursor.New("relocations", h.relocations); c.Len() >= relocationSize; {
			offset, info := c.U32(), c.U32()
			if !yield(relocation{uint64(offset), 1 << (info >> 25 & 3), info & 0xffffff, info>>27&1 != 0, info >> 28}) {
				return
			}
		}
	}
}

// RelocatedSection returns the content of a section of a Mach-O object file, with pointers
// in terms of the file's own addresses. Clang's DWARF needs no change, and is not copied.
func (f *File) RelocatedSection(name string) ([]byte, error) {
	s := f.Section(name)
	data, err := s.Data()
	m, ok := f.format.(*machoFile)
	if !ok || data == nil {
		return data, err
	}
	subtractor := uint32(relocSubtractorAMD64)
	if f.Arch == arch.ARM64 {
		subtractor = relocSubtractorARM64
	}
	copied := false
	for r := range m.headers[slices.Index(f.Sections, s)].allRelocations() {
		if !r.toSymbol || r.kind != relocUnsigned && r.kind != subtractor {
			continue
		}
		if r.offset+r.size > uint64(len(data)) {
			return nil, fmt.Errorf("section %s: a relocation at %#x lies outside it", s.Name, r.offset)
		}
		if !copied {
			data, copied = bytes.Clone(data), true
		}
		value, place := m.nlist(r.symbol).value, data[r.offset:][:r.size]
		if r.kind == subtractor {
			value = -value
		}
		var word [8]byte
		copy(word[:], place)
		binary.LittleEndian.PutUint64(word[:], binary.LittleEndian.Uint64(word[:])+value)
		copy(place, word[:])
	}
	return data, nil
}

// UnlinkedCode is the code of a Mach-O object file, with the places that a linker may change.
type UnlinkedCode struct {
	file     *File
	variable []bool // by address
}

// UnlinkedCode reads the relocations of the file's code.
func (f *File) UnlinkedCode() UnlinkedCode {
	m, ok := f.format.(*machoFile)
	if !ok {
		return UnlinkedCode{file: f}
	}
	// Addresses start at zero and code comes before what takes no room, so they are less than the file's size.
	var end uint64
	for _, s := range f.Sections {
		if s.Executable {
			end = max(end, uint64(s.Addr)+s.Size)
		}
	}
	u := UnlinkedCode{f, make([]bool, min(end, uint64(len(f.data))))}
	left := len(f.data) / relocationSize // sections that share relocations must not multiply the work
	for i, s := range f.Sections {
		if !s.Executable {
			continue
		}
		for r := range m.headers[i].allRelocations() {
			if left--; left < 0 {
				break
			}
			at := uint64(s.Addr) + r.offset
			u.mark(at, r.size)
			if f.Arch == arch.AMD64 { // a load from the GOT may get another opcode, and a dtrace probe becomes nops
				u.mark(at-min(at, 3), min(at, 3))
			}
		}
	}
	// Each hint lists arm64 instructions that together compute an address.
	for c := cursor.New("hints", m.hints); c.ULEB() != 0; {
		for count := c.ULEB(); count > 0 && c.Err() == nil; count-- {
			u.mark(c.ULEB(), 4)
		}
	}
	return u
}

func (u UnlinkedCode) mark(at, size uint64) {
	for ; size > 0 && at < uint64(len(u.variable)); at, size = at+1, size-1 {
		u.variable[at] = true
	}
}

// Became reports whether linked may be what a linker made of the code at a.
func (u UnlinkedCode) Became(a addr.File, linked []byte) bool {
	code := u.file.BytesAt(a)
	if len(code) < len(linked) || uint64(a) > uint64(len(u.variable)) || len(linked) > len(u.variable[a:]) {
		return false
	}
	for i, b := range linked {
		if code[i] != b && !u.variable[a:][i] {
			return false
		}
	}
	return true
}
