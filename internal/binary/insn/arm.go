package insn

import (
	"math/bits"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// The registers of 32-bit ARM that have a role.
const (
	IP arch.Reg = 12
	SP arch.Reg = 13
	LR arch.Reg = 14
	PC arch.Reg = 15
)

// Conditions. The opposite of any but Always differs in the lowest bit.
const (
	Equal  = 0
	Always = 14
)

// ARMOp is what an instruction does, as far as that matters to a frame.
type ARMOp uint8

// The kinds of ARMOp.
const (
	Other       ARMOp = iota
	Nop               // also what pads code
	Const             // Rd = Imm
	MoveTop           // Rd's upper half = Imm
	Add               // Rd = Rn + Imm
	AddReg            // Rd = Rn + Rm
	SubReg            // Rd = Rn - Rm
	AddScaled         // Rd = Rn + Rm, shifted
	Load              // List from the words at Rn + Imm; Rn += Step
	Store             // List to the words at Rn + Imm; Rn += Step
	LoadIndexed       // Rd = the word at Rn + Rm, perhaps shifted
	TableBranch       // tbb or tbh: entry Rm of the table at Rn, with entries of Imm bytes
	Compare           // Rn with Imm
	IfThen            // Imm is the state that it starts
	Syscall
)

// ARMInstruction is an instruction of ARM or Thumb. Its addresses have the
// lowest bit set where the code is Thumb, as return addresses do.
type ARMInstruction struct {
	Instruction
	At         addr.File
	Op         ARMOp
	Cond       uint8
	Rd, Rn, Rm arch.Reg
	Imm, Step  int32
	List       uint16 // a bit for each register; the lowest goes with the lowest address, unless Swapped
	Swapped    bool
	Clobbers   uint16 // registers that it writes in ways that Op does not tell
	// NextIT is the state of the IT block after it, with which to decode the next instruction.
	NextIT uint8
}

// End is the address of the next instruction.
func (in *ARMInstruction) End() addr.File { return in.At + in.Size }

// PC is what the instruction sees when it reads the program counter.
func (in *ARMInstruction) PC() addr.File {
	if in.At&1 != 0 {
		return in.At + 3
	}
	return in.At + 8
}

// PushesLR reports whether the instruction saves the link register on the stack, as a prologue does.
func (in *ARMInstruction) PushesLR() bool {
	return in.Op == Store && in.Rn == SP && in.Step < 0 && in.List&(1<<LR) != 0
}

// Literal is the address that Rn + Imm stands for when Rn is the program counter.
func (in *ARMInstruction) Literal() addr.File { return in.PC()&^3 + addr.File(in.Imm) }

// DecodeARM reads the instruction at a, given the state of the IT block that it is in: zero if none.
// Section numbers in the decoders are those of the Arm Architecture Reference Manual, ARMv7-A.
func (t Text) DecodeARM(a addr.File, it uint8) ARMInstruction {
	in := ARMInstruction{Instruction: Instruction{Flow: Next, Size: 4}, At: a, Cond: Always}
	c := cursor.New("code", t.BytesAt(a&^1))
	if a&1 == 0 {
		in.decodeA32(c.U32())
	} else if h := uint32(c.U16()); StartsWide(uint16(h)) {
		in.decodeWideThumb(h, uint32(c.U16()))
	} else {
		in.Size = 2
		in.decodeNarrowThumb(h)
	}
	if c.Err() != nil || a&3 == 2 {
		return ARMInstruction{At: a, Cond: Always}
	}
	if it != 0 {
		in.Cond = min(it>>4, Always)
		if it&7 != 0 {
			in.NextIT = it&0xe0 | it<<1&0x1f
		}
	}
	if in.Op == IfThen {
		in.NextIT = uint8(in.Imm)
	}
	return in
}

// StartsWide reports whether a halfword is the first of two that make a Thumb instruction.
func StartsWide(halfword uint16) bool { return halfword >= 0xe800 }

func field(w uint32, low, width uint) uint32 { return w >> low & (1<<width - 1) }
func flag(w uint32, bit uint) bool           { return w>>bit&1 != 0 }
func regAt(w uint32, low uint) arch.Reg      { return arch.Reg(w >> low & 15) }

func signExtend(v uint32, width uint) int32 { return int32(v<<(32-width)) >> (32 - width) }

func signed(v uint32, up bool) int32 {
	if up {
		return int32(v)
	}
	return -int32(v)
}

// clobber ignores the program counter, whose number in these fields means "no register".
func (in *ARMInstruction) clobber(r arch.Reg) { in.Clobbers |= 1 << r &^ (1 << PC) }

func (in *ARMInstruction) compute(op ARMOp, rd, rn, rm arch.Reg, imm int32) {
	in.Op, in.Rd, in.Rn, in.Rm, in.Imm = op, rd, rn, rm, imm
	if op == Other {
		in.clobber(rd)
	}
	switch moves := op == Add && imm == 0; {
	case rd != PC:
	case moves && rn == LR:
		in.Flow = Returns
	case moves && rn == PC: // bx pc, the way from Thumb into ARM code
		in.Op, in.Flow, in.Target = Other, Jump, in.Literal()
	default:
		in.Flow = JumpIndirect
	}
}

func (in *ARMInstruction) branch(f Flow, distance int32) {
	in.Flow, in.Target = f, in.PC()+addr.File(distance)|in.At&1
}

// transfer describes a load or store at an offset, which applies before or after it.
func (in *ARMInstruction) transfer(load bool, list uint16, rn arch.Reg, offset int32, before, writeback bool) {
	in.Op, in.List, in.Rn = Store, list, rn
	if before {
		in.Imm = offset
	}
	if writeback {
		in.Step = offset
	}
	if !load {
		return
	}
	in.Op = Load
	if list&(1<<PC) != 0 {
		in.Flow = JumpIndirect
		if rn == SP && writeback || list != 1<<PC {
			in.Flow = Returns
		}
	}
}

// multiple describes ldm, stm, push and pop.
func (in *ARMInstruction) multiple(load bool, list uint32, rn arch.Reg, up, before, writeback bool) {
	in.transfer(load, uint16(list), rn, signed(4*uint32(bits.OnesCount32(list)), up), !up, writeback)
	if up == before {
		in.Imm += 4
	}
}

// coprocessor decodes what ARM and Thumb encode alike (A5.6, A6.3.18): vpush, vpop, vmov, mrc.
func (in *ARMInstruction) coprocessor(w uint32) {
	switch load := flag(w, 20); {
	case w&0x0fe00000 == 0x0c400000:
		if load {
			in.clobber(regAt(w, 12))
			in.clobber(regAt(w, 16))
		}
	case !flag(w, 25):
		in.transfer(load, 0, regAt(w, 16), signed(4*field(w, 0, 8), flag(w, 23)), flag(w, 24), flag(w, 21))
	case load && flag(w, 4):
		in.clobber(regAt(w, 12))
	}
}

// vectorTransfer decodes vld1, vst1 and their kin (A7.7).
func (in *ARMInstruction) vectorTransfer(w uint32) {
	if regAt(w, 0) != PC {
		in.clobber(regAt(w, 16))
	}
}
