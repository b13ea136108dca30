package compact

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// effect is what an instruction does to its function's frame.
type effect struct {
	insn.Instruction
	pops       int64 // bytes added to the stack pointer
	setsSP     bool  // in another way
	restoresFP bool  // from the stack
	setsFP     bool  // in another way
	// saves means that it stores a register of the caller's in space that is there already.
	saves bool
	// restoresLinkAlone means that it gives arm64's link register back, but not from a frame record.
	restoresLinkAlone bool
	// followsProbe means that it makes the room that ___chkstk_darwin has just probed.
	followsProbe bool
}

func effectAt(text insn.Text, a addr.File) effect {
	in, sp, fp := text.Semantics(a), text.Arch.SP(), text.Arch.FP()
	e := effect{Instruction: in.Instruction}
	if in.Flow != insn.Next {
		return e
	}
	pops, constant := in.Adds(sp)
	e.pops, e.setsSP, e.restoresFP = pops, !constant, in.PopsFP
	if text.Arch == arch.ARM64 {
		e.noteARM64(&in)
	} else {
		const rax = 0
		e.followsProbe = in.Effects[0] == insn.Effect{Op: insn.OpSubtract, To: sp, From: sp, N: rax}
	}
	e.setsFP = in.Sets(fp) && !e.restoresFP
	return e
}

// noteARM64 looks at the registers that are saved and restored, which there need not move the stack pointer.
func (e *effect) noteARM64(in *insn.Semantics) {
	const firstKept, fp, lr, sp = 19, 29, 30, 31
	for _, step := range in.Effects {
		e.restoresFP = e.restoresFP || step.Op == insn.OpLoad && step.To == fp && step.From == sp
		e.saves = e.saves || step.Op == insn.OpStore && step.To == sp && firstKept <= step.From && step.From <= lr
	}
	first, second := in.Effects[0], in.Effects[1]
	popped := first.Op == insn.OpLoad && first.From == sp && second.Sets(sp) && e.pops > 0
	copied := first.From < firstKept && in.Copies(first.From, lr)
	e.restoresLinkAlone = first.To == lr && (popped || copied)
}
