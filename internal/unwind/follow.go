package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Follow is Walk for a chain that another walker made: a program counter, then
// return addresses. The frames have no stack pointers. Such a walker may have
// run on into data, so the chain ends at the first address outside executable memory.
func (w *Walker) Follow(space Space, chain []addr.Runtime, frames []Frame) ([]Frame, End) {
	w.space, w.version = space, space.Version()
	defer func() { w.space = nil }()
	a := arch.AMD64 // which has no bits to strip
	if r := space.Find(chain[0]); r != nil && r.Module != nil {
		a = r.Module.text.Arch
	}
	if a != w.arch {
		w.setArch(a)
	}
	for i, pc := range chain {
		at := position{pc & w.codeMask, i > 0}
		here := w.site(at)
		switch {
		case here == nil && i == 0:
			return frames, NoCode
		case here == nil:
			return frames, ChainEnded
		}
		frames = append(frames, Frame{Region: here.region, Address: w.address(at), PC: at.pc &^ w.thumbBit, Method: FramePointer})
		if here.rule.Kind == rule.Outermost {
			return frames, Whole
		}
	}
	return frames, ChainEnded
}
