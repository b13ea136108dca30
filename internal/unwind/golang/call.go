package golang

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// calledBefore names the Go function that a direct call from Go code, which returns to ra, leads to.
func (c *Code) calledBefore(ra addr.File) string {
	if _, inGo := c.Table.FuncAt(ra - 1); !inGo {
		return ""
	}
	code := cursor.New("code", c.BytesAt(ra-5))
	opcode, word := code.U8(), code.U32()
	var distance int32
	switch {
	case c.Arch.LR() == arch.NoReg && opcode == 0xe8:
		distance = int32(word)
	case c.Arch == arch.ARM64 && word>>26 == 0x25:
		distance = int32(word<<6)>>4 - 4
	case c.Arch == arch.ARM && word>>24&0xf == 0xb:
		distance = int32(word<<8)>>6 + 4
	default:
		return ""
	}
	return c.nameAt(ra + addr.File(distance))
}

func (c *Code) nameAt(a addr.File) string {
	if f, ok := c.Table.FuncAt(a); ok {
		return f.Name()
	}
	return ""
}
