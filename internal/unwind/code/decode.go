package code

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

const a64Nop = 0xd503201f

// Decode reads an instruction of any architecture, in the terms of DecodeARM. For the others, Op only tells padding.
func (t Text) Decode(a addr.File, it uint8) ARMInstruction {
	in, pads := ARMInstruction{At: a, Cond: Always}, false
	switch t.Arch {
	case arch.ARM:
		return t.DecodeARM(a, it)
	case arch.ARM64:
		var word uint32
		in.Instruction, word = t.DecodeARM64(a)
		pads = word == a64Nop
	default:
		var x x86asm.Inst
		in.Instruction, x = t.DecodeX86(a)
		source, _ := x.Args[1].(x86asm.Mem)
		pads = x.Op == x86asm.NOP || x.Op == x86asm.LEA && x.Args[0] == source.Base && source.Index == 0 && source.Disp == 0
	}
	if pads {
		in.Op = Nop
	}
	return in
}
