package backtrace

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack"
	"github.com/skink-profiler/skink/internal/unwind"
)

// isAppleLeaf reports whether the last walk stuck in a function with no file that has not touched the stack.
// Apple's libraries are seldom at hand, and nearly every thread is in one of their system call stubs.
func (t *minidumpTracer) isAppleLeaf(s *event.Snapshot) bool {
	if t.dump.System.Family != arch.Apple || len(t.Walked) != 1 || t.End != unwind.NoRule || stack.FirstUnreadable(t.Walked) != 0 {
		return false
	}
	f := &t.Walked[0]
	ra, inRegister := s.Regs.Get(s.Arch.LR())
	ra = t.unsigned(ra)
	// A stale link register points into the function itself, after its last call.
	if inRegister && (addr.Runtime(ra) < f.Region.Start || addr.Runtime(ra) >= f.Region.End) {
		return true
	}
	if !inRegister {
		ra = t.window.word(f.SP, s.Arch.PtrSize())
	}
	const longestFunction = 4096 // in this library
	return libraryOf(f) == "libsystem_kernel.dylib" &&
		max(ra, uint64(f.PC))-min(ra, uint64(f.PC)) > longestFunction
}
