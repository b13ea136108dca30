package code

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

const (
	maxX86Size   = 15
	rexW         = 0x48
	callRelative = 0xe8
	// unnamed stands for an instruction of which only the size is known. Like this one, it has no operands.
	unnamed = x86asm.FWAIT
)

var (
	endbr  = compile("f3 0f 1e ??")
	exit64 = compile("b8 3c 00 00 00", syscall)
	exit32 = compile("b8 01 00 00 00", int80)
	// The two encodings of mov %esp, %ebp. A prefix makes it mov %rsp, %rbp.
	setsFP         = compile("89 e5")
	setsFPReversed = compile("8b ec")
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
	if size := extensionSize(padded[:], t.Arch == arch.AMD64); size != 0 && (err != nil || x.Op == 0 || x.Len != size) {
		x, err = x86asm.Inst{Op: unnamed, Len: size}, nil
	}
	if err != nil || x.Op == 0 || x.Len > n {
		return Instruction{}, x86asm.Inst{}
	}
	in := Instruction{Flow: Next, Size: addr.File(x.Len)}
	in.popsFP = x.Op == x86asm.LEAVE || x.Op == x86asm.POP && (x.Args[0] == x86asm.RBP || x.Args[0] == x86asm.EBP)
	distance, direct := x.Args[0].(x86asm.Rel)
	in.Target = a + in.Size + addr.File(distance)
	switch {
	case t.endsThread(a, &x):
		in.Flow = Traps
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
	case x.Op == x86asm.HLT, x.Op == x86asm.UD1, x.Op == x86asm.UD2, x.Op == x86asm.INT && x.Args[0] == x86asm.Imm(3):
		in.Flow = Traps
	}
	return in, x
}

// endsThread knows the system call "exit", after which there may be any code.
func (t Text) endsThread(a addr.File, x *x86asm.Inst) bool {
	const movSize = 5
	if t.Arch == arch.AMD64 {
		return x.Op == x86asm.SYSCALL && exit64.matches(t.BytesAt(a-movSize))
	}
	return x.Op == x86asm.INT && exit32.matches(t.BytesAt(a-movSize))
}
