package insn

import (
	"math/bits"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// decodeNarrowThumb decodes a 16-bit instruction (A6.2).
func (in *ARMInstruction) decodeNarrowThumb(h uint32) {
	low, middle, third, high := arch.Reg(h&7), arch.Reg(h>>3&7), arch.Reg(h>>6&7), arch.Reg(h>>8&7)
	imm8, load := int32(h&0xff), flag(h, 11)
	switch {
	case h == 0, h == 0x46c0, h == 0xbf00:
		in.Op = Nop
	case h < 0x0040: // movs
		in.compute(Add, low, middle, 0, 0)
	case h < 0x1800:
		in.clobber(low)
	case h < 0x1a00:
		in.compute(AddReg, low, middle, third, 0)
	case h < 0x1c00:
		in.compute(SubReg, low, middle, third, 0)
	case h < 0x2000:
		in.compute(Add, low, middle, 0, signed(uint32(third), !flag(h, 9)))
	case h < 0x2800:
		in.compute(Const, high, 0, 0, imm8)
	case h < 0x3000:
		in.compute(Compare, 0, high, 0, imm8)
	case h < 0x4000:
		in.compute(Add, high, high, 0, signed(h&0xff, !flag(h, 11)))
	case h < 0x4400:
		if op := field(h, 6, 4); op != 8 && op != 10 && op != 11 { // tst, cmp, cmn
			in.clobber(low)
		}
	case h < 0x4800:
		in.highRegisters(h)
	case h < 0x5000:
		in.transfer(true, 1<<high, PC, 4*imm8, true, false)
	case h < 0x5600: // stores at a register's offset
	case h < 0x6000:
		in.clobber(low)
	case h < 0x7000:
		in.transfer(load, 1<<low, middle, 4*int32(field(h, 6, 5)), true, false)
	case h < 0x9000:
		if load {
			in.clobber(low)
		}
	case h < 0xa000:
		in.transfer(load, 1<<high, SP, 4*imm8, true, false)
	case h < 0xa800:
		in.compute(Add, high, PC, 0, 4*imm8)
	case h < 0xb000:
		in.compute(Add, high, SP, 0, 4*imm8)
	case h < 0xc000:
		in.narrowMiscellaneous(h)
	case h < 0xd000:
		in.multiple(load, h&0xff, high, true, false, !load || !flag(h, uint(high)))
	case h == 0xd4d4, h>>8 == 0xde: // lld's filler; udf
		in.Flow = Traps
	case h>>8 == 0xdf:
		in.Op, in.Clobbers = Syscall, 1
	case h < 0xe000:
		in.Cond = uint8(field(h, 8, 4))
		in.branch(Jump, 2*signExtend(h, 8))
	default:
		in.branch(Jump, 2*signExtend(h, 11))
	}
}

func (in *ARMInstruction) highRegisters(h uint32) {
	rd, rm := arch.Reg(h&7|h>>4&8), regAt(h, 3)
	switch op := field(h, 8, 2); {
	case op == 0:
		in.compute(AddReg, rd, rd, rm, 0)
	case op == 1: // cmp
	case op == 2:
		in.compute(Add, rd, rm, 0, 0)
	case h&7 != 0:
		in.Flow = Undecoded
	case flag(h, 7):
		in.Flow = CallIndirect
	default: // bx
		in.compute(Add, PC, rm, 0, 0)
	}
}

func (in *ARMInstruction) narrowMiscellaneous(h uint32) {
	switch field(h, 8, 4) {
	case 0:
		in.compute(Add, SP, SP, 0, signed(4*field(h, 0, 7), !flag(h, 7)))
	case 1, 3, 9, 11: // cbz, cbnz
		in.branch(Branch, int32(field(h, 9, 1)<<6|field(h, 3, 5)<<1))
	case 2, 10:
		in.clobber(arch.Reg(h & 7))
	case 4, 5:
		in.multiple(false, h&0xff|field(h, 8, 1)<<LR, SP, false, true, true)
	case 12, 13:
		in.multiple(true, h&0xff|field(h, 8, 1)<<PC, SP, true, false, true)
	case 14: // bkpt
		in.Flow = Traps
	case 15:
		if h&15 != 0 {
			in.Op, in.Imm = IfThen, int32(h&0xff)
		}
	default:
		in.Flow = Undecoded
	}
}

// decodeWideThumb decodes a 32-bit instruction from its two halves (A6.3).
func (in *ARMInstruction) decodeWideThumb(h, l uint32) {
	switch {
	case h&0xfe40 == 0xe800:
		if up := flag(h, 7); up == flag(h, 8) {
			in.Flow = Undecoded
		} else {
			in.multiple(flag(h, 4), l, regAt(h, 0), up, !up, flag(h, 5))
		}
	case h&0xfe40 == 0xe840:
		in.dualOrExclusive(h, l)
	case h&0xfe00 == 0xea00:
		in.shiftedRegister(h, l)
	case h&0xef00 == 0xef00: // NEON
	case h&0xec00 == 0xec00:
		in.coprocessor(h<<16 | l)
	case h < 0xf800 && flag(l, 15):
		in.wideBranch(h, l)
	case h < 0xf800:
		in.wideImmediate(h, l)
	case h&0xff10 == 0xf900:
		in.vectorTransfer(h<<16 | l)
	case h < 0xfa00:
		in.singleTransfer(h, l)
	case h < 0xfb80:
		in.clobber(regAt(l, 8))
	default: // long multiplications, divisions
		in.clobber(regAt(l, 8))
		in.clobber(regAt(l, 12))
	}
}

func (in *ARMInstruction) dualOrExclusive(h, l uint32) {
	rn, rt, rt2, load := regAt(h, 0), regAt(l, 12), regAt(l, 8), flag(h, 4)
	switch {
	case h&0x0120 != 0:
		in.transfer(load, (1<<rt|1<<rt2)&^(1<<PC), rn, signed(4*(l&0xff), flag(h, 7)), flag(h, 8), flag(h, 5))
		in.Swapped = rt > rt2
	case h&0xfff0 == 0xe8d0 && l&0xffe0 == 0xf000:
		in.compute(TableBranch, PC, rn, regAt(l, 0), 1+int32(field(l, 4, 1)))
	case load:
		in.clobber(rt)
		in.clobber(rt2)
	case flag(h, 7):
		in.clobber(regAt(l, 0))
	default:
		in.clobber(rt2)
	}
}

// Operations of the wide data-processing instructions. With no first operand, orr is mov and orn is mvn.
const (
	wideOrr = 2
	wideOrn = 3
	wideAdd = 8
	wideSub = 13
)

func (in *ARMInstruction) shiftedRegister(h, l uint32) {
	op, rn, rd, rm, plain := field(h, 5, 4), regAt(h, 0), regAt(l, 8), regAt(l, 0), l&0x70f0 == 0
	switch {
	case rd == PC: // comparisons
	case plain && op == wideOrr && rn == PC:
		in.compute(Add, rd, rm, 0, 0)
	case plain && op == wideAdd:
		in.compute(AddReg, rd, rn, rm, 0)
	case plain && op == wideSub:
		in.compute(SubReg, rd, rn, rm, 0)
	default:
		in.clobber(rd)
	}
}

func (in *ARMInstruction) wideImmediate(h, l uint32) {
	op, rn, rd := field(h, 5, 4), regAt(h, 0), regAt(l, 8)
	imm12 := field(h, 10, 1)<<11 | field(l, 12, 3)<<8 | l&0xff
	imm, modified, plainOp := expandImmediate(imm12), !flag(h, 9), field(h, 4, 6)
	switch {
	case rd == PC && modified && op == wideSub:
		in.compute(Compare, 0, rn, 0, int32(imm))
	case rd == PC: // other comparisons
	case modified && (op == wideAdd || op == wideSub):
		in.compute(Add, rd, rn, 0, signed(imm, op == wideAdd))
	case modified && op == wideOrr && rn == PC:
		in.compute(Const, rd, 0, 0, int32(imm))
	case modified && op == wideOrn && rn == PC:
		in.compute(Const, rd, 0, 0, int32(^imm))
	case plainOp == 0x20, plainOp == 0x2a: // addw, subw
		in.compute(Add, rd, rn, 0, signed(imm12, plainOp == 0x20))
	case plainOp == 0x24:
		in.compute(Const, rd, 0, 0, int32(h&15<<12|imm12))
	case plainOp == 0x2c:
		in.compute(MoveTop, rd, 0, 0, int32(h&15<<12|imm12))
	default:
		in.clobber(rd)
	}
}

// expandImmediate is the manual's ThumbExpandImm.
func expandImmediate(imm12 uint32) uint32 {
	if imm12 < 0x400 {
		return imm12 & 0xff * [...]uint32{1, 0x00010001, 0x01000100, 0x01010101}[imm12>>8]
	}
	return bits.RotateLeft32(0x80|imm12&0x7f, -int(imm12>>7))
}

func (in *ARMInstruction) wideBranch(h, l uint32) {
	s, j1, j2 := field(h, 10, 1), field(l, 13, 1), field(l, 11, 1)
	far := 2 * signExtend(s<<23|(j1^s^1)<<22|(j2^s^1)<<21|field(h, 0, 10)<<11|field(l, 0, 11), 24)
	switch cond := uint8(field(h, 6, 4)); {
	case l&0x5000 == 0x5000:
		in.branch(Call, far)
	case l&0x5001 == 0x4000: // blx
		in.Flow, in.Target = Call, in.PC()&^3+addr.File(far)
	case l&0x5000 == 0x4000:
		in.Flow = Undecoded
	case l&0x5000 == 0x1000:
		in.branch(Jump, far)
	case cond < Always:
		in.Cond = cond
		in.branch(Jump, 2*signExtend(s<<19|j2<<18|j1<<17|field(h, 0, 6)<<11|field(l, 0, 11), 20))
	case s != 0: // udf, and calls for a hypervisor
		in.Flow = Traps
	case h == 0xf3af && l == 0x8000:
		in.Op = Nop
	case h&0xffe0 == 0xf3e0: // mrs
		in.clobber(regAt(l, 8))
	}
}

func (in *ARMInstruction) singleTransfer(h, l uint32) {
	rn, rt, load, isWord := regAt(h, 0), regAt(l, 12), flag(h, 4), h&0x0160 == 0x0040
	list := uint16(1) << rt
	if !isWord {
		if list = 0; load {
			in.clobber(rt)
		}
	}
	switch {
	case rn == PC || flag(h, 7):
		in.transfer(load, list, rn, signed(l&0xfff, flag(h, 7)), true, false)
	case flag(l, 11):
		in.transfer(load, list, rn, signed(l&0xff, flag(l, 9)), flag(l, 10), flag(l, 8))
	case load && isWord:
		in.compute(LoadIndexed, rt, rn, regAt(l, 0), 0)
	}
}
