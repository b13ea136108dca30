package coredump

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// maxPrograms is 64 times what Linux lets a process map by default.
const maxPrograms = 1 << 22

// Collectors such as systemd-coredump store cores compressed.
var compressors = map[string]string{"\x28\xb5\x2f\xfd": "zstd", "\x04\x22\x4d\x18": "lz4", "\xfd7zXZ": "xz", "\x1f\x8b": "gzip"}

// header is the start of an ELF file: of a core, or of a file that is checked against one.
type header struct {
	kind                      elf.Type
	arch                      arch.Arch
	programsAt, sectionsAt    uint64
	programSize, programCount uint64
}

// program is a program header.
type program struct {
	kind                            elf.ProgType
	flags                           elf.ProgFlag
	offset, addr, fileSize, memSize uint64
}

func (p program) end() uint64  { return p.addr + p.memSize }
func (p program) isCode() bool { return p.flags&elf.PF_X != 0 }

// readRange returns as much of a range as a file of that size holds.
func readRange(file io.ReaderAt, size, offset, length uint64) []byte {
	if offset >= size {
		return nil
	}
	buf := make([]byte, min(length, size-offset))
	n, _ := file.ReadAt(buf, int64(offset))
	return buf[:n]
}

func readHeader(file io.ReaderAt, size uint64) (h header, err error) {
	const longestHeader = 64
	data := readRange(file, size, 0, longestHeader)
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return h, notELF(data)
	}
	c := cursor.At("ELF header", data, elf.EI_CLASS)
	word, order := 4*int(c.U8()), elf.Data(c.U8())
	c.SeekTo(elf.EI_NIDENT)
	h.kind = elf.Type(c.U16())
	machine := elf.Machine(c.U16())
	h.arch = arch.OfELF(machine)
	c.Skip(4 + uint64(h.arch.PtrSize())) // e_version, e_entry
	h.programsAt, h.sectionsAt = c.Uint(h.arch.PtrSize()), c.Uint(h.arch.PtrSize())
	c.Skip(6) // e_flags, e_ehsize
	h.programSize, h.programCount = uint64(c.U16()), uint64(c.U16())
	switch {
	case c.Err() != nil:
		return h, fmt.Errorf("it is cut short within its header: %s", cutHint)
	case order != elf.ELFDATA2LSB:
		return h, errors.New("big-endian cores are not supported")
	case h.arch == arch.Unknown || h.arch.PtrSize() != word:
		return h, fmt.Errorf("it is from a %d-bit %v; skink reads cores of x86-64, i386, arm64 and ARM", 8*word, machine)
	}
	return h, nil
}

func notELF(start []byte) error {
	for magic, tool := range compressors {
		if bytes.HasPrefix(start, []byte(magic)) {
			return fmt.Errorf("it is compressed; unpack it with `%s -d`", tool)
		}
	}
	if len(start) == 0 {
		return fmt.Errorf("the file is empty: %s", cutHint)
	}
	return errors.New("not a core file or a minidump")
}

func (h header) readPrograms(file io.ReaderAt, size uint64) ([]program, error) {
	word := h.arch.PtrSize()
	if h.programSize != uint64(8+6*word) {
		return nil, errors.New("its header is corrupt")
	}
	const pnXNum = 0xffff
	count := h.programCount
	if count == pnXNum {
		count = h.extendedCount(file, size)
	}
	if count > maxPrograms {
		return nil, fmt.Errorf("it claims %d segments, and skink reads at most %d", count, maxPrograms)
	}
	var programs []program
	c := cursor.New("program headers", readRange(file, size, h.programsAt, count*h.programSize))
	for range count {
		p := program{kind: elf.ProgType(c.U32())}
		if word == 8 {
			p.flags = elf.ProgFlag(c.U32())
		}
		p.offset, p.addr = c.Uint(word), c.Uint(word)
		c.Uint(word) // p_paddr
		p.fileSize, p.memSize = c.Uint(word), c.Uint(word)
		if word == 4 {
			p.flags = elf.ProgFlag(c.U32())
		}
		c.Uint(word) // p_align
		if c.Err() != nil {
			return nil, errors.New("it is cut short within its list of segments")
		}
		programs = append(programs, p)
	}
	return programs, nil
}

// extendedCount returns a number of program headers that the ELF header has no room for.
func (h header) extendedCount(file io.ReaderAt, size uint64) uint64 {
	word := uint64(h.arch.PtrSize())
	info := cursor.New("sh_info", readRange(file, size, h.sectionsAt+12+4*word, 4))
	if count := info.U32(); info.Err() == nil {
		return uint64(count)
	}
	// Linux puts that section header last, where a cut loses it. The first segment follows the table.
	first := cursor.New("p_offset", readRange(file, size, h.programsAt+word, word))
	return (first.Uint(int(word)) - h.programsAt) / h.programSize
}
