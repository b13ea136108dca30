package object

import (
	"debug/elf"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Note returns the content of the first note of an owner and a kind, or nil.
// It looks in sections first: a separate debug file's program headers describe the original.
func (f *File) Note(owner string, kind uint32) []byte {
	e, ok := f.format.(*elfFile)
	if !ok {
		return nil
	}
	for _, h := range e.headers {
		if h.kind == elf.SHT_NOTE {
			if content := findNote(e.clip(h.offset, h.size), h.align, owner, kind); content != nil {
				return content
			}
		}
	}
	for _, p := range e.programs {
		if p.kind == elf.PT_NOTE {
			if content := findNote(e.clip(uint64(p.Offset), p.FileSize), p.align, owner, kind); content != nil {
				return content
			}
		}
	}
	return nil
}

func findNote(notes []byte, align uint64, owner string, kind uint32) []byte {
	if align != 8 {
		align = 4
	}
	for c := cursor.New("notes", notes); c.Len() > 0; c.Align(align) {
		nameSize, size, itsKind := c.U32(), c.U32(), c.U32()
		name := c.Bytes(uint64(nameSize))
		c.Align(align)
		if content := c.Bytes(uint64(size)); itsKind == kind && string(name) == owner+"\x00" && len(content) > 0 {
			return content
		}
	}
	return nil
}

func (e *elfFile) buildID() []byte {
	const ntGNUBuildID = 3
	return e.Note("GNU", ntGNUBuildID)
}
