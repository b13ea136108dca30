package object

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// ARMIndex returns where the loader finds the .ARM.exidx of a 32-bit ARM file, which needs no section headers.
func (f *File) ARMIndex() (at addr.File, size uint64) {
	p := f.program(elf.PT_ARM_EXIDX)
	return p.Addr, p.FileSize
}

// CodeEnd returns the end of the last executable section or, failing those, segment.
func (f *File) CodeEnd() (end addr.File) {
	for _, s := range f.Sections {
		if s.Executable {
			end = max(end, s.Addr+addr.File(s.Size))
		}
	}
	if end > 0 {
		return end
	}
	for _, s := range f.Segments {
		if s.Executable {
			end = max(end, s.Addr+addr.File(s.MemSize))
		}
	}
	return end
}

// InstructionSets tells ARM from Thumb code. It is sorted by address.
type InstructionSets []instructionRange

type instructionRange struct {
	start, end addr.File
	thumb      bool
}

// InstructionSets reads every symbol of a 32-bit ARM file: the mapping symbols $a, $t and $d, and functions' lowest bits.
func (f *File) InstructionSets() InstructionSets {
	table, ok := f.Symbols().(*elfSymbols)
	if !ok {
		if table, ok = f.Exports().(*elfSymbols); !ok {
			return nil
		}
	}
	var sets InstructionSets
	for i := range uint32(uint64(len(table.entries)) / table.file.symbolSize()) {
		s := table.read(i)
		start := addr.File(s.value) &^ 1
		end, inCode := table.file.codeEnd(s.section, start)
		name := cursor.At("symbol names", table.names, uint64(s.name))
		switch {
		case !inCode:
		case elf.ST_TYPE(s.info) == elf.STT_FUNC && s.size > 0:
			sets = append(sets, instructionRange{start, start + addr.File(s.size), s.value&1 != 0})
		case elf.ST_TYPE(s.info) == elf.STT_NOTYPE && name.U8() == '$':
			kind := name.U8()
			if kind != 'a' && kind != 't' {
				end = start
			}
			sets = append(sets, instructionRange{start, end, kind == 't'})
		}
	}
	slices.SortFunc(sets, func(a, b instructionRange) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
	})
	return sets
}

// IsThumb reports whether the code at a is Thumb, if a symbol says.
func (s InstructionSets) IsThumb(a addr.File) (thumb, known bool) {
	after := sort.Search(len(s), func(i int) bool { return s[i].start > a })
	if after == 0 || a >= s[after-1].end {
		return false, false
	}
	return s[after-1].thumb, true
}
