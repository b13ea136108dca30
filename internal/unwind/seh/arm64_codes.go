package seh

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

const (
	x19     arch.Reg = 19
	x28     arch.Reg = 28
	fp      arch.Reg = 29
	lr      arch.Reg = 30
	ignored          = arch.NoReg // a floating-point register, or none
)

type stepKind uint8

const (
	restore   stepKind = iota // load regs from sp+offset, then add free to sp
	saveNext                  // only until the pair that it follows has been read
	fromFP                    // sp = fp - offset
	signLR                    // pacibsp
	scalable                  // the size depends on the processor's vector length
	endOfPart                 // what follows is the prologue of the function that this is a fragment of
	// These stand for no instruction:
	machineFrame
	contextRecord
	notACall
)

// step undoes one instruction.
type step struct {
	kind         stepKind
	regs         [2]arch.Reg
	offset, free int64
}

// steps are in the order of undoing: a prologue's backwards, an epilogue's forwards.
type steps []step

func alloc(bytes uint32) step { return step{regs: [2]arch.Reg{ignored, ignored}, free: int64(bytes)} }

// stored is the step for a store at an offset, and pushed for one that first moves the stack pointer.
func stored(first, second arch.Reg, offset uint32) step {
	return step{regs: [2]arch.Reg{first, second}, offset: int64(offset)}
}

func pushed(first, second arch.Reg, bytes uint32) step {
	return step{regs: [2]arch.Reg{first, second}, free: int64(bytes)}
}

// decodeSteps appends the codes from an index up to "end".
func decodeSteps(codes []byte, first uint32, all steps) (steps, error) {
	const end = 0xe4
	c := cursor.At("unwind codes", codes, uint64(first))
	for c.Len() > 0 {
		op := c.U8()
		if op == end {
			break
		}
		s := decodeStep(op, &c)
		// Each save_next has stored the pair after that of the instruction before it.
		for i, pair := len(all)-1, s; s.kind != saveNext && i >= 0 && all[i].kind == saveNext; i-- {
			if pair.regs[1] >= x28 {
				pair = stored(ignored, ignored, 0)
			} else {
				pair = stored(pair.regs[0]+2, pair.regs[1]+2, uint32(pair.offset)+16)
			}
			all[i] = pair
		}
		all = append(all, s)
	}
	return all, c.Err()
}

func decodeStep(op uint8, c *cursor.Cursor) step {
	w := uint32(op)
	switch {
	case op < 0x20: // alloc_s
		return alloc(16 * w)
	case op < 0x40: // save_r19r20_x
		return pushed(x19, x19+1, 8*bits(w, 0, 5))
	case op < 0x80: // save_fplr
		return stored(fp, lr, 8*bits(w, 0, 6))
	case op < 0xc0: // save_fplr_x
		return pushed(fp, lr, 8+8*bits(w, 0, 6))
	case op < 0xe0:
		return decodeLongStep(w<<8 | uint32(c.U8()))
	}
	switch op {
	case 0xe0: // alloc_l
		return alloc(16 * (uint32(c.U8())<<16 | uint32(c.U8())<<8 | uint32(c.U8())))
	case 0xe1: // set_fp
		return step{kind: fromFP}
	case 0xe2: // add_fp
		return step{kind: fromFP, offset: 8 * int64(c.U8())}
	case 0xe3: // nop
	case 0xe5:
		return step{kind: endOfPart}
	case 0xe6:
		return step{kind: saveNext}
	case 0xe7:
		return decodeAnyRegister(uint32(c.U8()), uint32(c.U8()))
	case 0xe9:
		return step{kind: machineFrame}
	case 0xea:
		return step{kind: contextRecord}
	case 0xec:
		return step{kind: notACall}
	case 0xfc:
		return step{kind: signLR}
	default: // among them the kernel's trap frames, and the contexts of emulated x86-64 code
		c.Failf("unknown unwind code %#x", op)
	}
	return alloc(0)
}

// decodeLongStep reads a code of two bytes.
func decodeLongStep(w uint32) step {
	reg, offset := x19+arch.Reg(bits(w, 6, 4)), 8*bits(w, 0, 6)
	switch op := w >> 8; {
	case op < 0xc8: // alloc_m
		return alloc(16 * bits(w, 0, 11))
	case op < 0xcc: // save_regp
		return stored(reg, reg+1, offset)
	case op < 0xd0: // save_regp_x
		return pushed(reg, reg+1, 8+offset)
	case op < 0xd4: // save_reg
		return stored(reg, ignored, offset)
	case op < 0xd6: // save_reg_x
		return pushed(x19+arch.Reg(bits(w, 5, 4)), ignored, 8+8*bits(w, 0, 5))
	case op < 0xd8: // save_lrpair
		return stored(x19+2*arch.Reg(bits(w, 6, 3)), lr, offset)
	case op == 0xda, op == 0xdb: // save_fregp_x
		return alloc(8 + offset)
	case op == 0xde: // save_freg_x
		return alloc(8 + 8*bits(w, 0, 5))
	case op == 0xdf: // alloc_z
		return step{kind: scalable}
	}
	return alloc(0) // save_fregp, save_freg
}

// decodeAnyRegister reads the two bytes that follow save_any_reg.
func decodeAnyRegister(which, where uint32) step {
	const general, vector = 0, 3
	class, pair, moves, n := where>>6, bits(which, 6, 1) != 0, bits(which, 5, 1) != 0, bits(where, 0, 6)
	first, second, scale := ignored, ignored, uint32(8)
	if class == general {
		first = arch.Reg(bits(which, 0, 5))
		if pair {
			second, scale = first+1, 16
		}
	}
	if moves && class != vector {
		return pushed(first, second, 16+16*n)
	}
	return stored(first, second, scale*n)
}

// length counts the instructions.
func (all steps) length() (n int) {
	for _, s := range all {
		if s.kind == endOfPart {
			break
		}
		if s.kind < endOfPart {
			n++
		}
	}
	return n
}

// undo runs the steps, but for those of the first skip instructions.
func (all steps) undo(skip int, f *frame) {
	for _, s := range all {
		if skip > 0 {
			if s.kind < endOfPart {
				skip--
			}
			continue
		}
		switch s.kind {
		case restore:
			for i, reg := range s.regs {
				if reg <= lr {
					f.save(reg, f.sp.plus(s.offset+8*int64(i)))
				}
			}
			f.sp.offset += s.free
		case fromFP:
			f.resumeAt(place{fp, -s.offset})
		case signLR:
			f.signed = true
		case scalable:
			f.lost = true
		case machineFrame:
			f.interrupt(8, 0)
		case contextRecord: // a CONTEXT: flags, x0 to x30, sp, pc
			for reg := range lr + 1 {
				f.save(reg, f.sp.plus(8+8*int64(reg)))
			}
			f.interrupt(0x108, 0x100)
		case notACall:
			f.interrupted = true
		}
	}
}
