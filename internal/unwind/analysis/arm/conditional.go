package arm

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// maxBlock is the distance in bytes from an IT instruction to the last that it governs.
const maxBlock = 14

// itBlock returns the start of the IT block that a is in.
func (z *Analyzer) itBlock(a addr.File) (start addr.File, it uint8) {
	for in := range z.before(a, maxBlock) {
		if in.Op != insn.IfThen || z.IsLiteral(in.At) {
			continue
		}
		next := *in
		for next.NextIT != 0 && next.End() < a {
			next = z.DecodeARM(next.End(), next.NextIT)
		}
		if next.End() == a && next.NextIT != 0 {
			return in.At, next.NextIT
		}
		break
	}
	return a, 0
}

// dependsOnFlags reports whether a site is in the middle of a conditional
// epilogue, where only the flags tell how much of the frame is left.
func (z *Analyzer) dependsOnFlags(s site) bool {
	here := z.DecodeARM(s.at, s.it)
	if s.inCall || here.Cond == insn.Always {
		return false
	}
	start := s.at - 12
	if s.at&1 != 0 {
		start, _ = z.itBlock(s.at)
	}
	begun := false
	for a, it := start, uint8(0); a < s.at; {
		in := z.DecodeARM(a, it)
		begun = in.Flow == insn.Next && in.Cond|1 == here.Cond|1 && (begun || movesSP(&in))
		a, it = a+max(in.Size, 2), in.NextIT
	}
	return begun
}
