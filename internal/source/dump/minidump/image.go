package minidump

import (
	"bytes"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
)

// maxImage bounds a file that is put together from memory.
const maxImage = 1 << 30

// image serves the modules of a full dump from Windows, and Linux's vDSO.
func (r *reader) image(m *event.Map) []byte {
	base := m.Start - addr.Runtime(m.Offset)
	switch {
	case r.dump.System.Family == arch.Windows:
		return r.peImage(base)
	case slices.Contains([]string{object.VDSO, "linux-gate.so", "linux-gate.so.1", "linux-vdso.so.1"}, m.Path):
		return r.memory(base, uint64(m.End-base))
	}
	return nil
}

// peImage moves a loaded PE file's sections back to their places in the file. It returns nil unless all of the code is there.
func (r *reader) peImage(base addr.Runtime) []byte {
	const page, headerPointer, sectionSize, executable = 4096, 0x3c, 40, 0x20000000
	image := r.memory(base, page)
	c := cursor.At("PE header", image, headerPointer)
	c.SeekTo(uint64(c.U32()))
	signature := c.Bytes(4)
	c.Skip(2) // machine
	count := uint64(c.U16())
	c.Skip(4)         // time stamp
	clear(c.Bytes(8)) // the symbol table is not loaded
	c.Skip(uint64(c.U16()) + 2)
	sections := cursor.New("sections", bytes.Clone(c.Bytes(count*sectionSize)))
	if c.Err() != nil || string(signature) != "PE\x00\x00" {
		return nil
	}
	budget := min(r.size, maxImage)
	for range count {
		sections.Skip(8) // name
		loaded, start, stored, offset := sections.U32(), addr.Rel(sections.U32()), sections.U32(), uint64(sections.U32())
		sections.Skip(12) // relocations and line numbers
		isCode, size := sections.U32()&executable != 0, uint64(min(loaded, stored))
		if size == 0 {
			continue
		}
		if size > budget || offset+size > min(r.size, maxImage) {
			return nil
		}
		budget -= size
		image = append(image, make([]byte, max(int(offset+size)-len(image), 0))...)
		if r.read(start.Runtime(base), image[offset:offset+size]) < int(size) && isCode {
			return nil
		}
	}
	return image
}
