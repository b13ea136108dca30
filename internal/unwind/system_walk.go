package unwind

import "github.com/skink-profiler/skink/internal/base/arch"

// SetAddressBits says that arm64 code is at addresses of that many bits, and not 48, so that the
// rest of a return address is a signature. It holds until a walk of another architecture.
func (w *Walker) SetAddressBits(bits int) {
	w.setArch(arch.ARM64)
	w.codeMask = 1<<bits - 1
}

// SetSystem names the system of the process. It is Linux at first.
func (w *Walker) SetSystem(s arch.System) { w.system = s }

// returnsNowhere reports whether the step out of f has found the zero with which Windows and macOS end a stack.
// Outside the libraries that start threads, it is a stack that was overwritten.
// A frame record must be zero in both words, since nothing vouches that it is one.
func (w *Walker) returnsNowhere(s *state, f *Frame, method Method) bool {
	switch {
	case s.pc != 0 || !s.inCall || !f.Region.StartsThreads:
		return false
	case method == FramePointer:
		return s.hasFP && s.fp == 0 && (w.system == arch.Apple || w.arch != arch.AMD64)
	}
	return !methods[method].inferred
}

// endsChain reports whether f, which no table covers, has the zero frame pointer with which macOS starts a thread.
func (w *Walker) endsChain(s *state, f *Frame) bool {
	return f.Region.StartsThreads && w.system == arch.Apple && s.inCall && s.hasFP && s.fp == 0
}
