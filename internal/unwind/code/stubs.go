package code

import (
	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// stub is a known run of instructions that saves no register.
type stub struct {
	pattern
	align  addr.File
	pushed []int32 // words on the stack, besides a return address, before each instruction
	cloned bool
}

const (
	endbr64      = "f3 0f 1e fa"
	jumpGOT      = "ff 25 ?? ?? ?? ??"
	pushGOT      = "ff 35 ?? ?? ?? ??"
	pushIndex    = "68 ?? ?? ?? ??"
	jumpToHeader = "e9 ?? ?? ?? ??"
	indexToR11   = "41 bb ?? ?? ?? ??"
	pushR11      = "41 53"
	bnd          = "f2 "
	syscall      = "0f 05"
)

// PLTs are told by their bytes, since a binary need not have section headers. The first match counts.
var stubs = map[arch.Arch][]stub{
	arch.AMD64: {
		// The header of a lazy PLT: mold's, then those of bfd, gold and lld, whose entries have pushed an index.
		{pattern: compile(endbr64, pushR11, pushGOT, jumpGOT), align: 16, pushed: []int32{0, 0, 1, 2}},
		{pattern: compile(pushGOT, jumpGOT), align: 16, pushed: []int32{1, 2}},
		{pattern: compile(pushGOT, bnd+jumpGOT), align: 16, pushed: []int32{1, 2}},
		// Lazy entries.
		{pattern: compile(jumpGOT, pushIndex, jumpToHeader), align: 16, pushed: []int32{0, 0, 1}},
		{pattern: compile(endbr64, pushIndex, jumpToHeader), align: 16, pushed: []int32{0, 0, 1}},
		{pattern: compile(endbr64, pushIndex, bnd+jumpToHeader), align: 16, pushed: []int32{0, 0, 1}},
		{pattern: compile(endbr64, indexToR11, jumpGOT), align: 16, pushed: []int32{0, 0, 0}},
		{pattern: compile(indexToR11, jumpGOT), align: 16, pushed: []int32{0, 0}},
		// Entries of .plt.got, .plt.sec and .iplt.
		{pattern: compile(endbr64, jumpGOT), align: 8, pushed: []int32{0, 0}},
		{pattern: compile(endbr64, bnd+jumpGOT), align: 8, pushed: []int32{0, 0}},
		{pattern: compile(jumpGOT), align: 8, pushed: []int32{0}},
		// glibc's clone and clone3 end their table entry before the system call, since two threads return from it.
		{pattern: compile(syscall, "48 85 c0", "7c ??", "74 01", "c3"), align: 1, pushed: []int32{0, 0, 0, 0, 0}, cloned: true},
	},
}

// Stubs knows the code that linkers and C libraries leave without a table.
type Stubs struct{ Text }

// Row implements rule.Source.
func (s Stubs) Row(at rule.Place, row *rule.Row) error {
	if at.InCall {
		return rule.ErrNotCovered // none of them calls
	}
	for _, known := range stubs[s.Arch] {
		if i, ok := known.locate(s.Text, at.Addr, known.align); ok {
			row.SetEntry(s.Arch)
			row.CFA.Offset += known.pushed[i] * int32(s.Arch.PtrSize())
			row.Cloned = known.cloned && i > 0
			return nil
		}
	}
	return rule.ErrNotCovered
}
