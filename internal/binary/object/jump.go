package object

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Instructions that mark where an indirect branch may land.
const (
	endbr64 = "\xf3\x0f\x1e\xfa"
	endbr32 = "\xf3\x0f\x1e\xfb"
	btiC    = "\x5f\x24\x03\xd5"
)

// JumpTarget returns where the function at a goes, if all that it does is jump there.
func (f *File) JumpTarget(a addr.File) (addr.File, bool) {
	c := cursor.New("code", f.BytesAt(a))
	switch f.Arch {
	case arch.AMD64, arch.I386:
		_ = accept(&c, endbr64) || accept(&c, endbr32)
		var disp addr.File
		switch c.U8() {
		case 0xe9:
			disp = addr.File(int32(c.U32()))
		case 0xeb:
			disp = addr.File(int8(c.U8()))
		default:
			return 0, false
		}
		return a + addr.File(c.Pos()) + disp, c.Err() == nil
	case arch.ARM64:
		accept(&c, btiC)
		at, op := a+addr.File(c.Pos()), c.U32()
		return at + addr.File(int32(op<<6)>>4), op>>26 == 0b000101
	}
	return 0, false
}
