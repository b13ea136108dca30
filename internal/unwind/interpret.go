package unwind

import (
	"errors"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// completeState is every register that can be known in one frame. Short rules
// leave it behind; it catches up only when a row asks for more than they track.
type completeState struct {
	regs   arch.Regs
	inCall bool
	frame  int // index of the frame that regs belong to
}

// interpret steps out of the last of frames by its whole row.
func (w *Walker) interpret(s *state, frames []Frame) End {
	last := len(frames) - 1
	w.partial = w.partialState(s, last)
	c := &w.partial
	if w.complete.frame == last {
		c = &w.complete
	}
	err := w.advance(c, frames)
	_, hasFP := c.regs.Get(w.arch.FP())
	if c == &w.partial && (errors.Is(err, rule.ErrRegister) || err == nil && !hasFP) {
		for c, err = &w.complete, nil; err == nil && c.frame <= last; {
			err = w.advance(c, frames)
		}
	}
	switch {
	case errors.Is(err, rule.ErrOutermost):
		return Whole
	case errors.Is(err, rule.ErrRegister):
		return UnknownRegister
	case errors.Is(err, rule.ErrMemory):
		return LeftStack
	case err != nil:
		return BadRule
	}
	calleeSP := s.sp
	w.load(s, &c.regs, c.inCall)
	// Signal frames, longjmp and context switches may lead anywhere.
	if s.sp <= calleeSP {
		if w.switches++; w.switches > maxSwitches {
			return BadRule
		}
	}
	return goOn
}

func (w *Walker) partialState(s *state, frame int) completeState {
	c := completeState{inCall: s.inCall, frame: frame}
	c.regs.PC = s.pc
	c.regs.Set(w.arch.SP(), s.sp)
	if s.hasFP {
		c.regs.Set(w.arch.FP(), s.fp)
	}
	if s.hasLR {
		c.regs.Set(w.arch.LR(), s.lr)
	}
	return c
}

// advance moves c from its frame to that frame's caller.
func (w *Walker) advance(c *completeState, frames []Frame) error {
	f := &frames[c.frame]
	row := w.row(f.Region, position{c.regs.PC, c.inCall})
	err := row.Apply(w.arch, &c.regs, &w.mem)
	if c == &w.complete && errors.Is(err, rule.ErrRegister) {
		err = w.applyFromSP(row, c, f)
	}
	if err != nil {
		return err
	}
	sp, _ := c.regs.Get(w.arch.SP())
	switches := row.Signal || row.Regs[w.arch.SP()].How != rule.Same
	if !switches && (sp < uint64(f.SP) || sp == uint64(f.SP) && c.inCall && row.Regs[row.Return].How != rule.InRegister) {
		return rule.ErrMalformed
	}
	c.regs.PC &= w.codeMask
	c.inCall = !row.Signal
	c.frame++
	return nil
}
