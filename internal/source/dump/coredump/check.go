package coredump

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
)

// maxCompared bounds how much of each segment is compared.
const maxCompared = 1 << 20

// Check compares a file with all that the core knows of a mapping, for want of a build ID.
// Its error continues a sentence that starts with the file's name.
func (c *Core) Check(m *event.Map, file *object.File) error {
	if file.Arch != c.dump.Arch {
		return fmt.Errorf("is built for %v, and the core is from %v", file.Arch, c.dump.Arch)
	}
	biasOf := c.biases[m.Path]
	if biasOf == nil {
		return nil
	}
	if err := c.compare(file, c.wrap(biasOf(file)), m.Path == c.Program()); err != nil {
		return fmt.Errorf("is from another build: %w", err)
	}
	return nil
}

func programsOf(file *object.File) (header, []program) {
	data, size := bytes.NewReader(file.Bytes()), uint64(len(file.Bytes()))
	h, err := readHeader(data, size)
	if err != nil {
		return h, nil
	}
	programs, _ := h.readPrograms(data, size)
	return h, programs
}

func (c *Core) compare(file *object.File, bias uint64, isProgram bool) error {
	h, programs := programsOf(file)
	if count, known := c.aux[atProgramCount]; isProgram && known &&
		(count != h.programCount || bias%pageSize != 0 || c.wrap(bias+uint64(file.Entry)) != c.aux[atEntry]) {
		return errors.New("its entry point or program headers are not those in the core")
	}
	var constantEnd uint64 // in the file, of the segments so far that the process cannot change
	for _, p := range programs {
		at := c.wrap(bias + p.addr)
		switch {
		case p.kind == elf.PT_DYNAMIC && !c.sameDynamic(file, p, bias):
			return errors.New("its dynamic section is not the one in the core")
		case p.kind != elf.PT_LOAD || p.fileSize == 0:
			continue
		case len(c.files) == 0 && (!c.isMapped(at, p.isCode()) || !c.isMapped(at+p.fileSize-1, p.isCode())):
			return errors.New("its segments do not fit the core's memory")
		}
		// A loader maps whole pages, so what precedes a segment in the file is there too.
		// That is how a core from QEMU, which leaves code out, still holds some.
		slack := min(p.addr%pageSize, p.offset)
		start, end := p.offset-slack, min(p.offset, constantEnd)
		if p.flags&elf.PF_W == 0 {
			constantEnd = p.offset + p.fileSize
			if !p.isCode() { // breakpoints and text relocations change code
				end = constantEnd
			}
		}
		if !c.sameBytes(file, start, end, at-slack) {
			return errors.New("its content is not that in the core")
		}
	}
	return nil
}

func (c *Core) isMapped(a uint64, asCode bool) bool {
	s, ok := c.segmentAt(a)
	return ok && (s.isCode() || !asCode)
}

// sameBytes compares a range of the file with as much of it as the core holds at a.
func (c *Core) sameBytes(file *object.File, start, end, a uint64) bool {
	const headerSize = 64 // stripping changes the ELF header
	if start < headerSize {
		start, a = headerSize, a+headerSize-start
	}
	if end = min(end, uint64(len(file.Bytes()))); start >= end {
		return true
	}
	return bytes.HasPrefix(file.Bytes()[start:end], c.bytes(a, min(end-start, maxCompared)))
}

// sameDynamic compares dynamic sections. Loaders add the bias to some values, and fill in DT_DEBUG.
func (c *Core) sameDynamic(file *object.File, p program, bias uint64) bool {
	own := cursor.New("dynamic section", file.BytesAt(addr.File(p.addr)))
	dumped := c.words(c.wrap(bias+p.addr), 2*maxDynamicEntries)
	for {
		tag, value := own.Uint(c.word), own.Uint(c.word)
		dumpedTag, dumpedValue := dumped.Uint(c.word), dumped.Uint(c.word)
		switch {
		case own.Err() != nil || dumped.Err() != nil:
			return true
		case tag != dumpedTag:
			return false
		case tag == uint64(elf.DT_NULL):
			return true
		case tag != uint64(elf.DT_DEBUG) && dumpedValue != value && dumpedValue != c.wrap(value+bias):
			return false
		}
	}
}
