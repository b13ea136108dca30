package code

import (
	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/cursor"
)

// decodeARM64 tells only branches from the rest (Arm Architecture Reference Manual, C4.1).
func (t Text) decodeARM64(a addr.File) instruction {
	c := cursor.New("code", t.BytesAt(a))
	w := c.U32()
	if c.Err() != nil || a%4 != 0 {
		return instruction{}
	}
	relative := func(f flow, low, width uint) instruction {
		return instruction{flow: f, size: 4, target: a + 4*addr.File(int32(w<<(32-low-width))>>(32-width))}
	}
	switch {
	case w&0xfc000000 == 0x94000000: // bl
		return relative(call, 0, 26)
	case w&0xfc000000 == 0x14000000: // b
		return relative(jump, 0, 26)
	case w&0xff000000 == 0x54000000, w&0x7e000000 == 0x34000000: // b.cond, cbz, cbnz
		return relative(branch, 5, 19)
	case w&0x7e000000 == 0x36000000: // tbz, tbnz
		return relative(branch, 5, 14)
	case w&0xfeff0000 == 0xd63f0000: // blr, with or without authentication
		return instruction{flow: callIndirect, size: 4}
	case w&0xfeff0000 == 0xd61f0000: // br
		return instruction{flow: jumpIndirect, size: 4}
	case w&0xffff0000 == 0xd65f0000: // ret
		return instruction{flow: returns, size: 4}
	case w&0xffe0001f == 0xd4200000, w>>16 == 0: // brk, udf
		return instruction{flow: traps, size: 4}
	}
	return instruction{flow: next, size: 4}
}
