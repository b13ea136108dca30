package code

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/addr"
)

const maxX86Size = 15

var (
	endbr = compile("f3 0f 1e ??")
	// The two encodings of mov %rsp, %rbp.
	setsFP         = compile("48 89 e5")
	setsFPReversed = compile("48 8b ec")
)

// DecodeX86 reads an instruction of x86-64 or i386.
func (t Text) DecodeX86(a addr.File) (Instruction, x86asm.Inst) {
	bytes := t.BytesAt(a)
	if endbr.matches(bytes) {
		return Instruction{Flow: Next, Size: 4}, x86asm.Inst{Op: x86asm.NOP}
	}
	// The decoder can index past an instruction that is cut short, so it gets padding.
	var padded [2 * maxX86Size]byte
	n := copy(padded[:maxX86Size], bytes)
	x, err := x86asm.Decode(padded[:], 8*t.Arch.PtrSize())
	if err != nil || x.Op == 0 || x.Len > n {
		return Instruction{}, x86asm.Inst{}
	}
	in := Instruction{Flow: Next, Size: addr.File(x.Len)}
	in.popsFP = x.Op == x86asm.LEAVE || x.Op == x86asm.POP && x.Args[0] == x86asm.RBP
	distance, direct := x.Args[0].(x86asm.Rel)
	in.Target = a + in.Size + addr.File(distance)
	switch {
	case x.Op == x86asm.CALL && direct:
		in.Flow = Call
	case x.Op == x86asm.CALL:
		in.Flow = CallIndirect
	case x.Op == x86asm.JMP && direct:
		in.Flow = Jump
	case x.Op == x86asm.JMP:
		in.Flow = JumpIndirect
	case direct:
		in.Flow = Branch
	case x.Op == x86asm.RET:
		in.Flow = Returns
	case x.Op == x86asm.HLT, x.Op == x86asm.UD2, x.Op == x86asm.INT && x.Args[0] == x86asm.Imm(3):
		in.Flow = Traps
	}
	return in, x
}
