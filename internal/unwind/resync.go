package unwind

import "github.com/skink-profiler/skink/internal/unwind/rule"

// findSP mends the stack pointer after a step by an arm64 frame record, which may lie anywhere
// in its frame. It reports false if the caller's rule needs the stack pointer, and its code does not tell.
func (w *Walker) findSP(s *state, here *site) bool {
	if here.rule.Kind == rule.FromFP || here.rule.Kind == rule.Outermost {
		return true
	}
	o := w.origin(here.region, s.position)
	if o.module == nil || !s.hasFP {
		return false
	}
	base := w.base(o, w.arch.FP())
	if sp := s.fp - uint64(base.distance); base.fixed && sp >= s.sp {
		s.sp = sp
		return true
	}
	return false
}
