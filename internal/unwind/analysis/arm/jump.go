package arm

import (
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxJumpTail bounds the bytes from where longjmp loads the stack pointer to its jump.
const maxJumpTail = 128

// Where libgcc keeps registers while it raises or resumes an exception, in bytes from the stack pointer.
const (
	RaiserSP    = 60
	RaiserLR    = 64
	RaiserPC    = 68
	RaiserFrame = 72
)

// Raises reports whether a place is the call in _Unwind_RaiseException or one of its kin.
// The callee unwinds the registers that these have saved, in place.
func (z *Analyzer) Raises(at rule.Place) bool {
	if !at.InCall {
		return false
	}
	s, _ := z.locate(at)
	load := z.DecodeARM(s.at, 0)
	if load.Op != insn.Load || load.Rn != insn.SP || load.List != 1<<insn.LR || load.Imm != RaiserLR {
		return false
	}
	free := z.DecodeARM(load.End(), 0)
	return free.Op == insn.Add && free.Rd == insn.SP && free.Imm == RaiserFrame
}

// HasJumped reports whether the code before a place has replaced both the stack pointer and the link register, as longjmp does.
func (z *Analyzer) HasJumped(at rule.Place) bool {
	s, ok := z.locate(at)
	if !ok || at.InCall {
		return false
	}
	var replaced uint16
	for in := range z.before(s.at, maxJumpTail) {
		if in.IsCall() || in.Flow != insn.Next && in.Flow != insn.Branch && in.Cond == insn.Always {
			break
		}
		copies := in.Op == insn.Add && in.Imm == 0 && in.Rn != 7 && in.Rn != 11 // not from a frame pointer
		if in.Rn == insn.SP || !copies && in.Op != insn.Load {
			replaced = 0 // the two come together
			continue
		}
		if replaced |= written(in); replaced&(1<<insn.SP) != 0 && replaced&(1<<insn.LR) != 0 {
			return true
		}
	}
	return false
}
