package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// maxFrameSize tells a frame pointer from other data in its register, when it points beyond the copied stack.
const maxFrameSize = 1 << 20

// cachedCall remembers whether the call at one place can lead to another place.
type cachedCall struct {
	call, callee origin
	reaches      bool
}

// canReturn checks a return address that no table vouches for: it must follow
// a call that can reach callee. Code that cannot be read is given the benefit of the doubt.
func (w *Walker) canReturn(callee *Frame, region *Region, ra addr.Runtime) bool {
	call := w.origin(region, position{ra, true})
	if call.module == nil || call.module.noCode {
		return true
	}
	to := w.origin(callee.Region, position{callee.PC, callee.Address != callee.PC})
	if to.module != call.module {
		to = origin{}
	}
	c := &w.calls[slot(uint64(call.place.Addr)<<24^uint64(to.place.Addr), callBits)]
	if c.call != call || c.callee != to {
		*c = cachedCall{call, to, call.module.text.CallReaches(call.place.Addr+1, call.place.Thumb, to.place.Addr)}
	}
	return c.reaches
}

// hasFrameRecord judges whether the frame pointer points at f's own frame record.
// If it still points at the caller's, following it would skip the caller.
func (w *Walker) hasFrameRecord(s *state, f *Frame) bool {
	if !s.hasFP {
		return true // the step will say so
	}
	word := uint64(w.wordSize)
	saved, ok := w.mem.word(s.fp+word, w.wordSize)
	switch {
	case s.fp < s.sp, s.fp%word != 0:
		return false
	case !ok:
		return s.fp-s.sp < maxFrameSize
	case w.arch.LR() != arch.NoReg:
		return !s.hasLR || s.lr == saved || !w.mayBeCaller(f, s.lr)
	case s.inCall || s.fp == s.sp:
		return true
	}
	// Before the record is made and after it is popped, the return address is
	// on top of the stack, or under the frame pointer that has just been pushed.
	top, _ := w.mem.word(s.sp, w.wordSize)
	if top == s.fp {
		top, _ = w.mem.word(s.sp+word, w.wordSize)
	}
	return !w.mayBeCaller(f, top)
}

func (w *Walker) mayBeCaller(f *Frame, value uint64) bool {
	ra := addr.Runtime(value) & w.codeMask
	region := w.space.Find(w.address(position{ra, true}))
	return region != nil && w.canReturn(f, region, ra)
}
