package insn

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

const a64NOP = 0xd503201f

// Step is an instruction of any architecture, for those who only follow the flow of control.
type Step struct {
	Instruction
	IsNop bool // compilers pad code with it
	// These are for 32-bit ARM alone.
	Conditional bool
	NextIT      uint8 // see ARMInstruction
}

// Decode reads an instruction of any architecture. See DecodeARM for it.
func (t Text) Decode(a addr.File, it uint8) Step {
	switch t.Arch {
	case arch.ARM:
		in := t.DecodeARM(a, it)
		return Step{in.Instruction, in.Op == Nop, in.Cond != Always, in.NextIT}
	case arch.ARM64:
		in, word := t.DecodeARM64(a)
		return Step{Instruction: in, IsNop: word == a64NOP}
	}
	in, x := t.DecodeX86(a)
	source, _ := x.Args[1].(x86asm.Mem)
	return Step{Instruction: in, IsNop: x.Op == x86asm.NOP || x.Op == x86asm.LEA && x.Args[0] == source.Base && source.Index == 0 && source.Disp == 0}
}
