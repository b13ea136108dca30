package stubs

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Trampoline is the code that CPython copies for each function, to call its interpreter through.
type Trampoline struct {
	arch arch.Arch
	text string
	// It has a frame of 16 bytes from one offset up to another.
	from, to addr.File
	savesFP  bool
}

const (
	landingPad    = "\xf3\x0f\x1e\xfa"
	x86Trampoline = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3" // sub $8,%rsp; call *%rcx; add $8,%rsp; ret
	x86Framed     = "\x55\x48\x89\xe5\xff\xd1\x5d\xc3"             // push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret
	// stp x29,x30,[sp,#-16]!; mov x29,sp; blr x3; ldp x29,x30,[sp],#16; ret
	a64Trampoline = "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x60\x00\x3f\xd6\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"
)

var trampolines = []Trampoline{
	{arch.AMD64, x86Trampoline, 4, 10, false},
	{arch.AMD64, landingPad + x86Trampoline, 8, 14, false},
	{arch.AMD64, x86Framed, 1, 7, true},
	{arch.AMD64, landingPad + x86Framed, 5, 11, true},
	{arch.ARM64, a64Trampoline, 4, 16, true},
}

// FindTrampoline returns the trampoline that text starts with or, given no text, the one of that size. It may be nil.
func FindTrampoline(a arch.Arch, text []byte, size uint64) *Trampoline {
	for i, t := range trampolines {
		if t.arch == a && (strings.HasPrefix(string(text), t.text) || len(text) == 0 && size == uint64(len(t.text))) {
			return &trampolines[i]
		}
	}
	return nil
}

// Row implements rule.Source, for addresses that count from the trampoline's start.
func (t *Trampoline) Row(at rule.Place, row *rule.Row) error {
	if at.Addr >= addr.File(len(t.text)) {
		return rule.ErrNotCovered
	}
	if row.SetEntry(t.arch); t.from <= at.Addr && at.Addr < t.to {
		row.CFA.Offset = 16
		row.Regs[row.Return] = rule.Location{How: rule.AtCFA, Offset: -8}
		if t.savesFP {
			row.Regs[t.arch.FP()] = rule.Location{How: rule.AtCFA, Offset: -16}
		}
	}
	return nil
}
