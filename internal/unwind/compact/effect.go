package compact

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/code"
)

// effect is what an instruction does to its function's frame.
type effect struct {
	code.Instruction
	pops       int64 // bytes added to the stack pointer
	setsSP     bool  // in another way
	restoresFP bool  // from the stack
	setsFP     bool  // in another way
	// saves means that it stores a register of the caller's in space that is there already.
	saves bool
	// restoresLinkAlone means that it gives arm64's link register back, but not from a frame record.
	restoresLinkAlone bool
	// followsProbe means that it makes the room that ___chkstk_darwin has just probed.
	followsProbe bool
}

func effectAt(text code.Text, a addr.File) effect {
	if text.Arch == arch.ARM64 {
		return arm64Effect(text.DecodeARM64(a))
	}
	return x86Effect(text.DecodeX86(a))
}

func x86Effect(common code.Instruction, in x86asm.Inst) effect {
	e := effect{Instruction: common}
	to, from := in.Args[0], in.Args[1]
	n, isNumber := from.(x86asm.Imm)
	switch {
	case common.Flow != code.Next, in.Op == x86asm.CMP, in.Op == x86asm.TEST:
	case in.Op == x86asm.PUSH, in.Op == x86asm.PUSHFQ:
		e.pops = -word
	case in.Op == x86asm.POP, in.Op == x86asm.POPFQ:
		e.pops, e.restoresFP, e.setsSP = word, to == x86asm.RBP, to == x86asm.RSP
	case in.Op == x86asm.LEAVE:
		e.setsSP, e.restoresFP = true, true
	case to == x86asm.RSP && isNumber && in.Op == x86asm.ADD:
		e.pops = int64(n)
	case to == x86asm.RSP && isNumber && in.Op == x86asm.SUB:
		e.pops = -int64(n)
	case to == x86asm.RSP:
		e.setsSP, e.followsProbe = true, in.Op == x86asm.SUB && from == x86asm.RAX
	case to == x86asm.RBP, to == x86asm.EBP:
		e.setsFP = true
	}
	return e
}

// arm64Effect follows the classes of the Arm Architecture Reference Manual, C4.1.
func arm64Effect(common code.Instruction, w uint32) effect {
	const firstKept, fp, lr, sp = 19, 29, 30, 31
	e := effect{Instruction: common}
	to, base := w&31, w>>5&31
	switch isPair := w&0x3a000000 == 0x28000000; {
	case common.Flow != code.Next:
	case w&0xbf8003ff == 0x910003ff: // add or sub, of sp and a number
		if e.pops = int64(w>>10&0xfff) << (12 * (w >> 22 & 1)); w&(1<<30) != 0 {
			e.pops = -e.pops
		}
	case w&0xbf800000 == 0x91000000, w&0xff800000 == 0x92000000, w&0xff800000 == 0xb2000000, // add, sub, and, orr
		w&0xbfe00000 == 0x8b200000: // add or sub of an extended register
		e.setsSP, e.setsFP = to == sp, to == fp
	case w&0xffe0ffe0 == 0xaa0003e0: // mov
		e.setsFP, e.restoresLinkAlone = to == fp, to == lr && w>>16&31 < firstKept
	case base == sp && (isPair || w&0x3b000000 == 0x39000000 || w&0x3b200000 == 0x38000000): // loads and stores
		isVector, loads, other := w&(1<<26) != 0, w&(1<<22) != 0, to
		switch {
		case isPair:
			scale := 2 + w>>31
			if other = w >> 10 & 31; isVector {
				scale = 2 + w>>30
			}
			if w&(1<<23) != 0 {
				e.pops = int64(int32(w<<10)>>25) << scale
			}
		case w&0x01000400 == 0x400:
			e.pops = int64(int32(w<<11) >> 23)
		}
		if !isVector {
			e.restoresFP = loads && (to == fp || other == fp)
			e.restoresLinkAlone = loads && !isPair && to == lr && e.pops > 0
			e.saves = !loads && (firstKept <= to && to <= lr || firstKept <= other && other <= lr)
		}
	}
	return e
}
