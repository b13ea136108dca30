package stubs

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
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
	int80        = "cd 80"
	endbr32      = "f3 0f 1e fb"
	// Position-independent i386 code has the GOT's address in ebx.
	jumpEBX = "ff a3 ?? ?? ?? ??"
	pushEBX = "ff b3 ?? ?? ?? ??"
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
	arch.ARM64: {{pattern: a64PLTHeader, align: 4, pushed: []int32{0, 2, 2, 2, 2}}},
	arch.I386: {
		{pattern: compile(pushEBX, jumpEBX), align: 16, pushed: []int32{1, 2}},
		{pattern: compile(pushGOT, jumpGOT), align: 16, pushed: []int32{1, 2}},
		{pattern: compile(jumpEBX, pushIndex, jumpToHeader), align: 16, pushed: []int32{0, 0, 1}},
		{pattern: compile(jumpGOT, pushIndex, jumpToHeader), align: 16, pushed: []int32{0, 0, 1}},
		{pattern: compile(endbr32, pushIndex, jumpToHeader), align: 16, pushed: []int32{0, 0, 1}},
		// clone and clone3.
		{pattern: compile(int80, "5f", "5e", "5b", "85 c0", "0f 8c ?? ?? ?? ??", "74 01", "c3"), align: 1, pushed: []int32{3, 3, 2, 1, 0, 0, 0, 0}, cloned: true},
		{pattern: compile(int80, "85 c0", "74 09", "5e", "5b"), align: 1, pushed: []int32{2, 2, 2, 2, 1}, cloned: true},
	},
}

// Stubs knows the code that linkers and C libraries leave without a table.
type Stubs struct{ insn.Text }

// Row implements rule.Source.
func (s Stubs) Row(at rule.Place, row *rule.Row) error {
	if s.Arch == arch.I386 && s.startsThread(at) {
		row.SetOutermost(s.Arch)
		return nil
	}
	if at.InCall {
		return rule.ErrNotCovered // none of the others calls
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

// threadStart is the new thread's part of glibc's i386 clone, which does not clear the frame pointer as the others do.
var threadStart = compile("89 f5", "ff d3", "89 c3", "b8 01 00 00 00", "65 ff 15 10 00 00 00")

func (s Stubs) startsThread(at rule.Place) bool {
	for offset := range addr.File(len(threadStart.bytes)) {
		if threadStart.matches(s.BytesAt(at.Addr - offset)) {
			return true
		}
	}
	return false
}

// Thunk knows the function with which i386 code learns its own address. The copy in
// glibc's _start lies inside that function's table entry, which denies it a caller.
type Thunk struct{ insn.Text }

var thunk = compile("8b 1c 24", "c3")

// Row implements rule.Source.
func (t Thunk) Row(at rule.Place, row *rule.Row) error {
	if t.Arch == arch.I386 && !at.InCall {
		if _, ok := thunk.locate(t.Text, at.Addr, 1); ok {
			row.SetEntry(t.Arch)
			return nil
		}
	}
	return rule.ErrNotCovered
}
