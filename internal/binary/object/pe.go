package object

import (
	"bytes"
	"debug/pe"
	"errors"
	"fmt"
	"sort"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// peFile keeps the headers that the neutral File has no place for.
type peFile struct {
	*File
	timestamp, imageSize uint32
	directories          [16]peDirectory
	coff                 coffSymbols
	codeView             []byte // the record that names the PDB, or nil
}

type peDirectory struct {
	at   addr.Rel
	size uint32
}

var peMachines = map[uint16]arch.Arch{
	pe.IMAGE_FILE_MACHINE_I386:  arch.I386,
	pe.IMAGE_FILE_MACHINE_AMD64: arch.AMD64,
	pe.IMAGE_FILE_MACHINE_ARM64: arch.ARM64,
}

func isPE(data []byte) bool { return bytes.HasPrefix(data, []byte("MZ")) }

func parsePE(f *File) error {
	const headerPointer = 0x3c // e_lfanew
	c := cursor.At("PE header", f.data, headerPointer)
	c.SeekTo(uint64(c.U32()))
	if signature := c.Bytes(4); c.Err() == nil && string(signature) != "PE\x00\x00" {
		return fmt.Errorf("a DOS or 16-bit Windows program, %w", ErrUnknownFormat)
	}
	p := &peFile{File: f}
	machine, sectionCount := c.U16(), c.U16()
	p.timestamp = c.U32()
	symbolsAt, symbolCount := uint64(c.U32()), uint64(c.U32())
	optionalSize := uint64(c.U16())
	c.Skip(2) // Characteristics
	optional := c.Sub(optionalSize)

	f.Arch, f.format = peMachines[machine], p
	switch {
	case c.Err() != nil:
		return fmt.Errorf("the file is cut short: %w", c.Err())
	case f.Arch == arch.Unknown:
		return fmt.Errorf("built for machine %#x; skink reads PE files for x86, x86-64 and arm64", machine)
	}
	if err := p.readOptionalHeader(optional); err != nil {
		return fmt.Errorf("the PE header is corrupt: %w", err)
	}
	p.coff.file = p
	if symbolsAt != 0 && !f.FromMemory {
		f.Damage = p.coff.locate(symbolsAt, symbolCount)
	}
	for range sectionCount {
		if err := p.readSection(&c); err != nil {
			return fmt.Errorf("the file is cut short or corrupt: %w", err)
		}
	}
	p.codeView = p.findCodeView()
	return nil
}

func (p *peFile) readOptionalHeader(c cursor.Cursor) error {
	const pe32, pe32Plus = 0x10b, 0x20b
	start, word := c.Pos(), p.Arch.PtrSize()
	if magic := c.U16(); word == 4 && magic != pe32 || word == 8 && magic != pe32Plus {
		return errors.New("its kind does not fit its machine")
	}
	c.SeekTo(start + 16)
	entry := addr.Rel(c.U32())
	c.SeekTo(start + 32 - uint64(word)) // PE32 has BaseOfData before its shorter ImageBase
	p.Base = addr.File(c.Uint(word))
	c.SeekTo(start + 56)
	p.imageSize = c.U32()
	headers := uint64(c.U32())
	c.SeekTo(start + 76 + 4*uint64(word))
	for i := range min(c.U32(), uint32(len(p.directories))) {
		p.directories[i] = peDirectory{addr.Rel(c.U32()), c.U32()}
	}
	if entry != 0 {
		p.Entry = entry.File(p.Base)
	}
	p.Segments = []Segment{{Addr: p.Base, FileSize: headers, MemSize: headers}}
	return c.Err()
}

func (p *peFile) readSection(c *cursor.Cursor) error {
	name := p.sectionName(c.Bytes(8))
	size, start := uint64(c.U32()), addr.Rel(c.U32()).File(p.Base)
	stored, offset := uint64(c.U32()), uint64(c.U32())
	c.Skip(12) // relocations and line numbers
	executable := c.U32()&pe.IMAGE_SCN_MEM_EXECUTE != 0
	if c.Err() != nil {
		return c.Err()
	}
	if size == 0 { // old linkers state only the size in the file
		size = stored
	}
	if stored = min(stored, size); offset == 0 { // the file pads each section
		stored = 0
	}
	p.Segments = append(p.Segments, Segment{Addr: start, Offset: addr.Offset(offset), FileSize: stored, MemSize: size, Executable: executable})
	if p.FromMemory {
		return nil
	}
	s := &Section{file: p.File, Name: name, Addr: start, Size: size, Executable: executable, HasContent: stored > 0}
	if s.HasContent {
		s.Size, s.stored = stored, p.clip(offset, stored) // the loader adds zeros for the rest
		if held := uint64(len(s.stored)); held < stored && p.Damage == nil {
			p.Damage = fmt.Errorf("the file is cut short: it holds %d of the %d bytes of section %q", held, stored, name)
		}
		if rest, ok := strings.CutPrefix(name, ".zdebug_"); ok { // from Go's linker
			s.Name = ".debug_" + rest
			s.readGNUCompression()
		}
	}
	p.Sections = append(p.Sections, s)
	return nil
}

// sectionName reads a header's eight bytes. GNU tools, lld and Go keep longer names among those of the symbols.
func (p *peFile) sectionName(field []byte) string {
	name := sectionName(field, 0)
	if digits, ok := strings.CutPrefix(name, "/"); ok {
		if at, err := strconv.ParseUint(digits, 10, 32); err == nil && at < uint64(len(p.coff.names)) {
			return sectionName(p.coff.names, uint32(at))
		}
	}
	if name == ".eh_fram" { // lld cuts the name of a section that is loaded
		return ".eh_frame"
	}
	return name
}

// at returns what the loader puts at an RVA, up to the end of that section's content.
func (p *peFile) at(what string, a addr.Rel) cursor.Cursor {
	return cursor.New(what, p.table(a, 1<<32))
}

// table returns as much of a range of the image as the file holds. An RVA of zero stands for none.
func (p *peFile) table(a addr.Rel, size uint64) []byte {
	if a == 0 {
		return nil
	}
	data := p.BytesAt(a.File(p.Base))
	return data[:min(size, uint64(len(data)))]
}

func (p *peFile) directory(index int) []byte {
	return p.table(p.directories[index].at, uint64(p.directories[index].size))
}

// ExceptionTable returns the function entries of a PE file, which linkers usually put in .pdata.
func (f *File) ExceptionTable() []byte {
	if p, ok := f.format.(*peFile); ok {
		return p.directory(pe.IMAGE_DIRECTORY_ENTRY_EXCEPTION)
	}
	return nil
}

// NextExceptionEntry returns the first address after a at which an entry of the ExceptionTable starts.
func (f *File) NextExceptionEntry(a addr.File) (addr.File, bool) {
	table, entrySize := f.ExceptionTable(), 12
	if f.Arch == arch.ARM64 {
		entrySize = 8
	}
	start := func(i int) addr.File {
		c := cursor.At("exception table", table, uint64(i*entrySize))
		return addr.Rel(c.U32()).File(f.Base)
	}
	count := len(table) / entrySize
	if i := sort.Search(count, func(i int) bool { return start(i) > a }); i < count {
		return start(i), true
	}
	return 0, false
}
