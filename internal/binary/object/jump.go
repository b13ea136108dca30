package object

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// Instructions that mark where an indirect branch may land.
const (
	endbr64 = "\xf3\x0f\x1e\xfa"
	endbr32 = "\xf3\x0f\x1e\xfb"
	btiC    = "\x5f\x24\x03\xd5"
)

// JumpTarget returns where the function at a goes, if all that it does is jump there.
func (f *File) JumpTarget(a addr.File) (addr.File, bool) {
	if f.Arch == arch.Unknown || f.Arch == arch.ARM {
		return 0, false
	}
	if c := cursor.New("code", f.BytesAt(a)); accept(&c, endbr64) || accept(&c, endbr32) || accept(&c, btiC) {
		a += addr.File(c.Pos())
	}
	in := insn.Text{Arch: f.Arch, BytesAt: f.BytesAt}.FlowAt(a)
	return in.Target, in.Flow == insn.Jump
}
