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

func (t Text) decodeX86(a addr.File) (instruction, x86asm.Inst) {
	bytes := t.BytesAt(a)
	if endbr.matches(bytes) {
		return instruction{flow: next, size: 4}, x86asm.Inst{Op: x86asm.NOP}
	}
	// The decoder can index past an instruction that is cut short, so it gets padding.
	var padded [2 * maxX86Size]byte
	n := copy(padded[:maxX86Size], bytes)
	x, err := x86asm.Decode(padded[:], 8*t.Arch.PtrSize())
	if err != nil || x.Op == 0 || x.Len > n {
		return instruction{}, x86asm.Inst{}
	}
	in := instruction{flow: next, size: addr.File(x.Len)}
	in.popsFP = x.Op == x86asm.LEAVE || x.Op == x86asm.POP && x.Args[0] == x86asm.RBP
	distance, direct := x.Args[0].(x86asm.Rel)
	in.target = a + in.size + addr.File(distance)
	switch {
	case x.Op == x86asm.CALL && direct:
		in.flow = call
	case x.Op == x86asm.CALL:
		in.flow = callIndirect
	case x.Op == x86asm.JMP && direct:
		in.flow = jump
	case x.Op == x86asm.JMP:
		in.flow = jumpIndirect
	case direct:
		in.flow = branch
	case x.Op == x86asm.RET:
		in.flow = returns
	case x.Op == x86asm.HLT, x.Op == x86asm.UD2, x.Op == x86asm.INT && x.Args[0] == x86asm.Imm(3):
		in.flow = traps
	}
	return in, x
}
