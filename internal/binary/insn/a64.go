package insn

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// DecodeARM64 returns an instruction and its word.
func (t Text) DecodeARM64(a addr.File) (Instruction, uint32) {
	c := cursor.New("code", t.BytesAt(a))
	w := c.U32()
	if c.Err() != nil || a%4 != 0 {
		return Instruction{}, 0
	}
	return a64Flow(a, w), w
}

// a64Flow tells only branches from the rest (Arm Architecture Reference Manual, C4.1).
func a64Flow(a addr.File, w uint32) Instruction {
	relative := func(f Flow, low, width uint) Instruction {
		return Instruction{Flow: f, Size: 4, Target: a + 4*addr.File(signExtend(w>>low, width))}
	}
	switch {
	case w&0xfc000000 == 0x94000000: // bl
		return relative(Call, 0, 26)
	case w&0xfc000000 == 0x14000000: // b
		return relative(Jump, 0, 26)
	case w&0xff000000 == 0x54000000, w&0x7e000000 == 0x34000000: // b.cond, cbz, cbnz
		return relative(Branch, 5, 19)
	case w&0x7e000000 == 0x36000000: // tbz, tbnz
		return relative(Branch, 5, 14)
	case w&0xfeff0000 == 0xd63f0000: // blr, with or without authentication
		return Instruction{Flow: CallIndirect, Size: 4}
	case w&0xfeff0000 == 0xd61f0000: // br
		return Instruction{Flow: JumpIndirect, Size: 4}
	case w&0xffff0000 == 0xd65f0000: // ret
		return Instruction{Flow: Returns, Size: 4}
	case w&0xffe0001f == 0xd4200000, w>>16 == 0: // brk, udf
		return Instruction{Flow: Traps, Size: 4}
	}
	return Instruction{Flow: Next, Size: 4}
}
