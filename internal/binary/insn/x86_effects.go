package insn

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// sysinfoOffset is where glibc keeps the address of __kernel_vsyscall, in each thread's control block.
const sysinfoOffset = 0x10

// scratch is no register of x86, and holds a value within one instruction.
const scratch arch.Reg = arch.RegCount - 1

// x86Instruction turns what x86asm decoded into effects.
type x86Instruction struct {
	Semantics
	sp, fp arch.Reg
	word   int32
}

func (t Text) x86Semantics(a addr.File) Semantics {
	common, x := t.DecodeX86(a)
	in := x86Instruction{Semantics{Instruction: common}, t.Arch.SP(), t.Arch.FP(), int32(t.Arch.PtrSize())}
	switch in.Flow {
	case Next:
		in.compute(&x)
	case Call:
		// clang's i386 code learns its own address by calling the next instruction, which pops it.
		if in.Target == a+in.Size {
			if _, next := t.DecodeX86(in.Target); next.Op == x86asm.POP || next.Op == x86asm.ADD {
				in.PushesPC = true
				in.push(arch.NoReg, in.word)
			}
		}
	case CallIndirect:
		mem, _ := x.Args[0].(x86asm.Mem)
		in.System = mem == x86asm.Mem{Segment: x86asm.GS, Disp: sysinfoOffset}
	case Branch:
		in.Unequal = x.Op == x86asm.JNE
	case JumpIndirect:
		// Only a jump through the GOT is sure to leave. Any other may be a switch or a computed goto.
		mem, ok := x.Args[0].(x86asm.Mem)
		in.Leaves = ok && mem.Index == 0 && (mem.Base == x86asm.RIP || mem.Base == 0 || mem.Base == x86asm.EBX && in.Size == 6)
	case Returns:
		n, _ := x.Args[0].(x86asm.Imm)
		in.Pops = int32(n)
	case Traps:
		in.Padding = x.Op == x86asm.INT
	}
	return in.Semantics
}

func (in *x86Instruction) compute(x *x86asm.Inst) {
	to, from := in.whole(x.Args[0]), in.whole(x.Args[1])
	imm, isImm := x.Args[1].(x86asm.Imm)
	size := in.word
	if x.DataSize == 16 {
		size = 2
	}
	switch x.Op {
	case x86asm.NOP:
		in.Padding = true
	case x86asm.PUSH, x86asm.PUSHF, x86asm.PUSHFD, x86asm.PUSHFQ:
		if base, offset := in.address(x.Args[0]); base == in.sp && size == 8 { // V8 copies its return address so
			in.add(OpLoad, scratch, base, offset)
			in.push(scratch, size)
			in.add(OpMove, scratch, arch.NoReg, 0)
		} else {
			in.push(to, size)
		}
	case x86asm.POP, x86asm.POPF, x86asm.POPFD, x86asm.POPFQ:
		in.pop(to, size)
	case x86asm.LEAVE:
		in.add(OpMove, in.sp, in.fp, 0)
		in.pop(in.fp, size)
	case x86asm.PUSHA, x86asm.PUSHAD:
		in.add(OpMove, in.sp, in.sp, -8*size)
		in.Partial = true
	case x86asm.POPA, x86asm.POPAD:
		in.add(OpMove, in.sp, in.sp, 8*size)
		in.Partial = true
	case x86asm.ENTER:
		in.add(OpMove, in.sp, arch.NoReg, 0)
		in.add(OpMove, in.fp, arch.NoReg, 0)
		in.Partial = true
	case x86asm.LRET, x86asm.LCALL, x86asm.LJMP, x86asm.IRET, x86asm.IRETD, x86asm.IRETQ:
		in.Partial = true
	case x86asm.MOV, x86asm.LEA:
		in.assign(x, to, from)
	case x86asm.ADD, x86asm.SUB:
		if x.Op == x86asm.SUB {
			imm = -imm
		}
		switch {
		case isImm && to != arch.NoReg:
			in.add(OpMove, to, to, int32(imm))
		case x.Op == x86asm.SUB && to == in.sp && from != arch.NoReg:
			in.add(OpSubtract, to, to, int32(from))
		default:
			in.clobber(x.Args[0])
		}
	case x86asm.XOR:
		if reg := in.part(x.Args[0]); reg == in.fp && x.Args[0] == x.Args[1] {
			in.add(OpZero, reg, arch.NoReg, 0)
		} else {
			in.clobber(x.Args[0])
		}
	case x86asm.CMP:
		in.add(OpCompare, to, from, 0)
	case x86asm.TEST, x86asm.BT:
	case x86asm.XCHG, x86asm.XADD, x86asm.MULX:
		in.clobber(x.Args[0])
		in.clobber(x.Args[1])
	case x86asm.CPUID:
		for reg := range arch.Reg(4) {
			in.add(OpMove, reg, arch.NoReg, 0)
		}
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV:
		in.clobber(x86asm.EAX)
		in.clobber(x86asm.EDX)
	default:
		in.clobber(x.Args[0])
	}
}

// assign decodes mov and lea.
func (in *x86Instruction) assign(x *x86asm.Inst, to, from arch.Reg) {
	base, offset := in.address(x.Args[1])
	switch _, toMemory := x.Args[0].(x86asm.Mem); {
	case toMemory:
		if base, offset = in.address(x.Args[0]); base != arch.NoReg {
			in.add(OpStore, base, from, offset)
		}
	case to == arch.NoReg:
		in.clobber(x.Args[0])
	case x.Op == x86asm.LEA:
		in.add(OpMove, to, base, offset)
		in.Padding = to == base && offset == 0
	case base != arch.NoReg:
		in.add(OpLoad, to, base, offset)
	default:
		in.add(OpMove, to, from, 0)
		in.Padding = to == from
	}
}

func (in *x86Instruction) push(reg arch.Reg, size int32) {
	in.add(OpStore, in.sp, reg, -size)
	in.add(OpMove, in.sp, in.sp, -size)
}

func (in *x86Instruction) pop(reg arch.Reg, size int32) {
	in.add(OpMove, in.sp, in.sp, size)
	if reg != arch.NoReg {
		in.add(OpLoad, reg, in.sp, -size)
	}
}

func (in *x86Instruction) clobber(arg x86asm.Arg) {
	if reg := in.part(arg); reg != arch.NoReg {
		in.add(OpMove, reg, arch.NoReg, 0)
	}
}

// address takes apart an operand of the form offset(%reg).
func (in *x86Instruction) address(arg x86asm.Arg) (arch.Reg, int32) {
	mem, ok := arg.(x86asm.Mem)
	if !ok || mem.Index != 0 || mem.Segment == x86asm.FS || mem.Segment == x86asm.GS {
		return arch.NoReg, 0
	}
	return in.whole(mem.Base), int32(mem.Disp)
}

// whole returns the general register that arg names in its full width.
func (in *x86Instruction) whole(arg x86asm.Arg) arch.Reg {
	if r, _ := arg.(x86asm.Reg); r >= x86asm.RAX || r >= x86asm.EAX && in.word == 4 {
		return in.part(r)
	}
	return arch.NoReg
}

// part returns the general register that arg names in any width.
func (in *x86Instruction) part(arg x86asm.Arg) arch.Reg {
	var n x86asm.Reg
	switch r, _ := arg.(x86asm.Reg); {
	case r < x86asm.AL || r > x86asm.R15:
		return arch.NoReg
	case r >= x86asm.AX:
		n = (r - x86asm.AX) % 16
	case r >= x86asm.AH:
		n = r - x86asm.AH
	default:
		n = r - x86asm.AL
	}
	if in.word == 4 {
		return arch.Reg(n)
	}
	return AMD64Register(uint8(n))
}
