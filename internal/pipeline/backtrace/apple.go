package backtrace

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack"
	"github.com/skink-profiler/skink/internal/unwind"
)

// On arm64, Apple's _sigtramp is plain C. Its frame record holds the link register of the interrupted
// code, so following that would skip a frame. The kernel's user_sigframe64 lies directly above it.
const (
	sigtrampLibrary  = "libsystem_platform.dylib"
	maxSigtrampFrame = 128
	// Offsets in the kernel's frame: a siginfo, a ucontext that ends in the size and address of the mcontext, and that.
	contextSizeAt, contextPointerAt, contextAt = 144, 152, 160
	contextSize                                = 816
	contextRegisters                           = contextAt + 16 // x0 to x30, sp, pc
)

// interruption returns the index of the first frame that is _sigtramp's, and the registers that the signal found.
func (t *minidumpTracer) interruption(walked []unwind.Frame) (index int, regs arch.Regs, found bool) {
	if t.dump.System.Family != arch.Apple || t.dump.Arch != arch.ARM64 {
		return 0, regs, false
	}
	const word = 8
	for i := range walked {
		if libraryOf(&walked[i]) != sigtrampLibrary {
			continue
		}
		last := walked[i].SP + maxSigtrampFrame
		if i+1 < len(walked) {
			last = min(last, walked[i+1].SP)
		}
		for at := walked[i].SP; at < last+word; at += word {
			if t.window.word(at+contextSizeAt, word) != contextSize || t.window.word(at+contextPointerAt, word) != uint64(at+contextAt) {
				continue
			}
			saved := func(reg arch.Reg) uint64 { return t.window.word(at+contextRegisters+word*addr.Runtime(reg), word) }
			for reg := range arch.ARM64.FP() {
				regs.Set(reg, saved(reg))
			}
			for reg := arch.ARM64.FP(); reg <= arch.ARM64.SP(); reg++ {
				regs.Set(reg, t.unsigned(saved(reg)))
			}
			regs.PC = addr.Runtime(t.unsigned(saved(arch.ARM64.SP() + 1)))
			return i, regs, true
		}
	}
	return 0, regs, false
}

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
