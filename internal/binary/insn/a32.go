package insn

import "math/bits"

// decodeA32 decodes an ARM instruction (A5).
func (in *ARMInstruction) decodeA32(w uint32) {
	if w>>28 == 15 {
		in.unconditional(w)
		return
	}
	in.Cond = uint8(w >> 28)
	rn, rd, load := regAt(w, 16), regAt(w, 12), flag(w, 20)
	before, up, writeback := flag(w, 24), flag(w, 23), flag(w, 21) || !flag(w, 24)
	switch class := field(w, 25, 3); {
	case w == 0xd4d4d4d4, w&0x0ff000f0 == 0x07f000f0: // lld's filler; udf
		in.Flow, in.Cond = Traps, Always
	case w == 0, w == 0xe1a00000, w == 0xe320f000:
		in.Op = Nop
	case class == 0 && w&0x90 == 0x90:
		in.multiplyOrExtraTransfer(w)
	case class <= 1 && w&0x01900000 == 0x01000000:
		in.miscellaneous(w)
	case class <= 1:
		in.dataProcessing(w)
	case class == 3 && flag(w, 4): // media instructions
		if op := field(w, 20, 5); op>>3 == 2 || op == 0x18 {
			rd = rn // multiplications and divisions have their result there
		}
		in.clobber(rd)
	case class == 2 && !flag(w, 22):
		in.transfer(load, 1<<rd, rn, signed(field(w, 0, 12), up), before, writeback)
	case class <= 3:
		if load && !flag(w, 22) {
			in.compute(LoadIndexed, rd, rn, regAt(w, 0), 0)
		} else if load {
			in.clobber(rd)
		}
		if writeback {
			in.clobber(rn)
		}
	case class == 4:
		in.multiple(load, field(w, 0, 16), rn, up, before, flag(w, 21))
	case class == 5 && flag(w, 24):
		in.branch(Call, 4*signExtend(w, 24))
	case class == 5:
		in.branch(Jump, 4*signExtend(w, 24))
	case field(w, 24, 4) == 15:
		in.Op, in.Clobbers = Syscall, 1
	default:
		in.coprocessor(w)
	}
}

func (in *ARMInstruction) unconditional(w uint32) {
	switch {
	case w>>25 == 0x7d: // blx
		in.branch(Call, 4*signExtend(w, 24)+2*int32(field(w, 24, 1)))
		in.Target |= 1
	case w&0xff100000 == 0xf4000000:
		in.vectorTransfer(w)
	case w>>25 == 0x79, w>>26 == 0x3d, w>>26 == 0x3f: // NEON; pld and barriers; ARMv8's floating point
	default:
		in.Flow = Undecoded
	}
}

func (in *ARMInstruction) multiplyOrExtraTransfer(w uint32) {
	rn, rt, kind := regAt(w, 16), regAt(w, 12), field(w, 5, 2)
	writeback := flag(w, 21) || !flag(w, 24)
	switch dual := kind >= 2 && !flag(w, 20); {
	case kind == 0 && !flag(w, 24): // multiplications
		in.clobber(rn)
		if flag(w, 23) || field(w, 21, 3) == 2 {
			in.clobber(rt)
		}
		return
	case kind == 0: // ldrex, strex
		in.clobber(rt)
		if field(w, 20, 4) == 0xb {
			in.clobber(rt + 1)
		}
		return
	case dual && (rt%2 != 0 || rt == LR):
		in.Flow = Undecoded
	case dual && flag(w, 22):
		in.transfer(kind == 2, 3<<rt, rn, signed(field(w, 8, 4)<<4|w&15, flag(w, 23)), flag(w, 24), writeback)
		return
	case dual && kind == 2:
		in.Clobbers = 3 << rt
	case flag(w, 20):
		in.clobber(rt)
	}
	if writeback {
		in.clobber(rn)
	}
}

func (in *ARMInstruction) miscellaneous(w uint32) {
	rd, wide := regAt(w, 12), int32(field(w, 16, 4)<<12|field(w, 0, 12))
	switch {
	case w&0x0ff00000 == 0x03000000:
		in.compute(Const, rd, 0, 0, wide)
	case w&0x0ff00000 == 0x03400000:
		in.compute(MoveTop, rd, 0, 0, wide)
	case flag(w, 25): // msr and hints
	case w&0x0ffffff0 == 0x012fff10: // bx
		in.compute(Add, PC, regAt(w, 0), 0, 0)
	case w&0x0ffffff0 == 0x012fff30:
		in.Flow = CallIndirect
	case w&0x0ff000f0 == 0x01200070: // bkpt
		in.Flow = Traps
	case flag(w, 7): // multiplications of halfwords
		in.clobber(regAt(w, 16))
		if field(w, 21, 2) == 2 {
			in.clobber(rd)
		}
	default:
		in.clobber(rd)
	}
}

func (in *ARMInstruction) dataProcessing(w uint32) {
	const sub, add, cmp, mov, mvn = 2, 4, 10, 13, 15
	op, rn, rd, rm := field(w, 21, 4), regAt(w, 16), regAt(w, 12), regAt(w, 0)
	immediate, imm := flag(w, 25), int32(bits.RotateLeft32(w&0xff, -2*int(field(w, 8, 4))))
	plain := !immediate && field(w, 4, 8) == 0
	switch {
	case op == cmp && immediate:
		in.compute(Compare, 0, rn, 0, imm)
	case op>>2 == 2: // other comparisons
	case immediate && (op == add || op == sub):
		in.compute(Add, rd, rn, 0, signed(uint32(imm), op == add))
	case immediate && op == mov:
		in.compute(Const, rd, 0, 0, imm)
	case immediate && op == mvn:
		in.compute(Const, rd, 0, 0, ^imm)
	case plain && op == mov:
		in.compute(Add, rd, rm, 0, 0)
	case plain && op == add:
		in.compute(AddReg, rd, rn, rm, 0)
	case plain && op == sub:
		in.compute(SubReg, rd, rn, rm, 0)
	case op == add:
		in.compute(AddScaled, rd, rn, rm, 0)
	default:
		in.compute(Other, rd, 0, 0, 0)
	}
}
