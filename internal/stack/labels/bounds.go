package labels

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// maxFunctionSize bounds the search for a prologue.
const maxFunctionSize = 64 << 10

// bounds returns the function around an instruction, or a size of zero.
func (f *flow) bounds(s *step) (start addr.File, size uint64) {
	// ARM's tables do not cover C, and the linker joins the entries of neighbours.
	if f.text.Arch == arch.ARM {
		return f.armBounds(s.at)
	}
	if start, size, ok := f.unwind.FunctionAt(s.at); ok {
		return start, size
	}
	loc := f.module.Resolve(s.at)
	return loc.Start, loc.Size
}

// armBounds goes from the prologue before a to the one after it.
func (f *flow) armBounds(a addr.File) (start addr.File, size uint64) {
	stride := 4 - 2*f.thumbBit(a)
	end := a
	for end-a < maxFunctionSize && !f.savesLR(end) {
		end += stride
	}
	for start = a; a-start < maxFunctionSize && start >= stride; start -= stride {
		if f.savesLR(start) {
			return start, uint64(end - start)
		}
	}
	return 0, 0
}

func (f *flow) savesLR(a addr.File) bool {
	if f.text.Arch != arch.ARM {
		return false
	}
	in := f.text.DecodeARM(a, 0)
	return in.PushesLR()
}
