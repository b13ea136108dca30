package insn

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

const (
	a64LR   arch.Reg = 30
	a64SP   arch.Reg = 31
	a64Size          = 4
	// maxJumpRunUp bounds the instructions before an indirect jump that tell what it is for.
	maxJumpRunUp = 6
)

// a64Instruction turns an instruction's word into effects (Arm Architecture Reference Manual, C4.1).
type a64Instruction struct {
	Semantics
	w uint32
}

func (t Text) a64Semantics(a addr.File) Semantics {
	common, w := t.DecodeARM64(a)
	in := a64Instruction{Semantics{Instruction: common}, w}
	switch {
	case in.Flow == Returns && w&0xfffffc1f == 0xd65f0000:
		in.add(OpMove, a64LR, in.general(5), 0)
	case in.Flow == JumpIndirect:
		in.Leaves = isA64TailCall(t, a, in.reg(5))
	case in.Flow == Branch:
		in.Unequal = w&0xff00001f == 0x54000001
	case in.Flow != Next:
	case w&0x1c000000 == 0x10000000:
		in.withImmediate()
	case w&0x0e000000 == 0x0a000000:
		in.withRegisters()
	case w&0x0a000000 == 0x08000000:
		in.withMemory()
	case w&0xffe0001f == 0xd4000001: // svc
		in.clobber(0)
	case w&0xffa0f800 == 0x04205000: // addvl, addpl
		in.clobber(in.reg(0))
	case w&0xfff00000 == 0xd5300000, // mrs
		w&0xbfe0ec00 == 0x0e002c00,                                      // smov, umov
		w&0x5f20fc00 == 0x1e200000 && 0b01110011>>in.bits(16, 3)&1 != 0: // from floating point
		in.clobber(in.general(0))
	}
	in.Padding = w == a64NOP
	return in.Semantics
}

// isA64TailCall tells a jump out of the function from a switch, which adds up its target.
func isA64TailCall(t Text, a addr.File, target arch.Reg) bool {
	for back := range addr.File(maxJumpRunUp) {
		common, w := t.DecodeARM64(a - a64Size*(back+1))
		in := a64Instruction{w: w}
		if common.Flow != Next {
			break
		}
		switch {
		case w&0xff000000 == 0x8b000000 && in.reg(0) == target:
			return false
		case w&0xff8003ff == 0x910003ff, w&0xffc003e0 == 0xa8c003e0, w&0xffe00fe0 == 0xf84007e0: // add to sp, or pop
			return true
		}
	}
	return target == 16 || target == 17 // as linkers and gcc use
}

func (in *a64Instruction) bits(low, width uint) int32 { return int32(in.w >> low & (1<<width - 1)) }

func (in *a64Instruction) has(bit uint) bool { return in.w>>bit&1 != 0 }

// reg reads a field in which 31 is the stack pointer.
func (in *a64Instruction) reg(low uint) arch.Reg { return arch.Reg(in.bits(low, 5)) }

// general reads a field in which 31 is the zero register.
func (in *a64Instruction) general(low uint) arch.Reg {
	if reg := in.reg(low); reg != a64SP {
		return reg
	}
	return arch.NoReg
}

func (in *a64Instruction) write(op Operation, to, from arch.Reg, n int32) {
	if to != arch.NoReg {
		in.add(op, to, from, n)
	}
}

func (in *a64Instruction) clobber(reg arch.Reg) { in.write(OpMove, reg, arch.NoReg, 0) }

func (in *a64Instruction) withImmediate() {
	to := in.general(0)
	switch w := in.w; {
	case w&0xbf800000 == 0x91000000: // add, sub
		n := in.bits(10, 12) << (12 * in.bits(22, 1))
		if in.has(30) {
			n = -n
		}
		in.add(OpMove, in.reg(0), in.reg(5), n)
	case w&0x7fe00000 == 0x52800000: // movz
		in.write(OpZero, to, arch.NoReg, 0)
		in.write(OpMove, to, to, in.bits(5, 16))
	case w&0x7ff00000 == 0x72a00000: // movk of the upper half, after a movz
		in.write(OpMove, to, to, in.bits(5, 16)<<16)
	case w&0x3f000000 == 0x11000000, w&0x1f800000 == 0x12000000 && in.bits(29, 2) != 3: // these set no flags, and may write sp
		in.clobber(in.reg(0))
	default:
		in.clobber(to)
	}
}

func (in *a64Instruction) withRegisters() {
	switch w := in.w; {
	case w&0xffe0ffe0 == 0xaa0003e0: // mov
		in.write(OpMove, in.general(0), in.general(16), 0)
	case w&0xffe0fc00 == 0x8b206000:
		in.add(OpAdd, in.reg(0), in.reg(5), int32(in.general(16)))
	case w&0xffe0fc00 == 0xcb206000:
		in.add(OpSubtract, in.reg(0), in.reg(5), int32(in.general(16)))
	case w&0xffe0fc1f == 0xeb20601f:
		in.add(OpCompare, in.reg(5), in.general(16), 0)
	case w&0x3fe00000 == 0x0b200000:
		in.clobber(in.reg(0))
	case w&0x1fe00000 == 0x1a400000: // ccmp
	case w&0xffffc01f == 0xdac1001e, w&0xfffff81f == 0xdac1401e: // signing leaves a return address what it is
	default:
		in.clobber(in.general(0))
	}
}

func (in *a64Instruction) withMemory() {
	const post, pre = 1, 3
	vector, size := in.has(26), in.bits(30, 2)
	var moved []arch.Reg
	var offset, mode int32
	var loads, words bool
	switch w := in.w; {
	case w&0x3a000000 == 0x28000000: // a pair
		moved, loads, words = []arch.Reg{in.general(0), in.general(10)}, in.has(22), size == 2
		if offset, mode = signExtend(w>>15, 7)*4<<(size/2), in.bits(23, 2); vector {
			offset = signExtend(w>>15, 7) * 4 << size
		}
	case w&0x3ec00000 == 0x38800000 && size == 3: // prfm
		return
	case w&0x3b000000 == 0x39000000, w&0x3b200000 == 0x38000000:
		moved, loads, words = []arch.Reg{in.general(0)}, in.bits(22, 2) != 0, size == 3
		if offset = in.bits(10, 12) << size; !in.has(24) {
			offset, mode = signExtend(w>>12, 9), in.bits(10, 2)
		}
	default:
		in.withUnfollowedMemory()
		return
	}
	base, at := in.reg(5), offset
	if mode == post {
		at = 0
	}
	for i := range moved {
		if moved[0] == base { // which is overwritten last
			i = len(moved) - 1 - i
		}
		switch reg, slot := moved[i], at+8*int32(i); {
		case vector:
		case loads && words:
			in.write(OpLoad, reg, base, slot)
		case loads:
			in.clobber(reg)
		case words:
			in.add(OpStore, base, reg, slot)
		}
	}
	if mode == post || mode == pre {
		in.add(OpMove, base, base, offset)
	}
}

// withUnfollowedMemory notes only which registers change.
func (in *a64Instruction) withUnfollowedMemory() {
	switch w := in.w; {
	case w&0xbe800000 == 0x0c800000: // vectors, with a step
		in.clobber(in.reg(5))
	case in.has(26), w&0xff000000 == 0xd8000000, w&0x3fe00c00 == 0x38200800: // vectors, prfm, an indexed store
	case w&0x3f400000 == 0x08000000: // an exclusive store's status
		in.clobber(in.general(16))
	default:
		in.clobber(in.general(0))
	}
}
