package insn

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

	endbr  = "\xf3\x0f\x1e"
	exit64 = "\xb8\x3c\x00\x00\x00\x0f\x05" // mov $60, %eax; syscall
	exit32 = "\xb8\x01\x00\x00\x00\xcd\x80" // mov $1, %eax; int $0x80
)

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

// DecodeX86 reads an instruction of x86-64 or i386.
func (t Text) DecodeX86(a addr.File) (Instruction, x86asm.Inst) {
	bytes := t.BytesAt(a)
	if len(bytes) >= 4 && hasPrefix(bytes, endbr) {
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
	in.PopsFP = x.Op == x86asm.LEAVE || x.Op == x86asm.POP && (x.Args[0] == x86asm.RBP || x.Args[0] == x86asm.EBP)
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
		return x.Op == x86asm.SYSCALL && hasPrefix(t.BytesAt(a-movSize), exit64)
	}
	return x.Op == x86asm.INT && hasPrefix(t.BytesAt(a-movSize), exit32)
}
