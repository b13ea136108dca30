package stubs

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// clone is musl's __clone from its system call on. Its fields count instructions.
type clone struct {
	pattern
	shared      int // those before this one run in both threads, but for the first
	child, back int // where the new thread's own code starts, and where its function would return to
}

var muslClones = map[arch.Arch]*clone{
	arch.AMD64: {compile(syscall, "85 c0", "75 ??", "31 ed", "5f", "41 ff d1", "89 c7"), 3, 3, 6},
	arch.I386:  {compile(int80, "85 c0", "75 ??", "89 e8", "31 ed", "ff d0", "89 c3"), 1, 3, 6},
	// svc; cbz x0; ret; ldp x1, x0, [sp], #16; blr x1; mov x8, #93.
	arch.ARM64: {compile("01 00 00 d4", "40 00 00 b4", "c0 03 5f d6", "e1 03 c1 a8", "20 00 3f d6", "a8 0b 80 d2"), 2, 3, 5},
}

// MuslClone knows where musl starts a thread. That code has no table, or one that gives the new thread a caller.
type MuslClone struct{ insn.Text }

// Row implements rule.Source.
func (m MuslClone) Row(at rule.Place, row *rule.Row) error {
	c := muslClones[m.Arch]
	if c == nil {
		return rule.ErrNotCovered
	}
	var index int
	if at.InCall {
		if c.matches(m.BytesAt(at.Addr + 1 - c.starts[c.back])) {
			index = c.back
		}
	} else {
		index, _ = c.locate(m.Text, at.Addr, 1)
	}
	switch {
	case index >= c.child:
		row.SetOutermost(m.Arch)
	case index > 0 && index < c.shared:
		row.SetEntry(m.Arch)
		row.Cloned = true
	default:
		return rule.ErrNotCovered
	}
	return nil
}
