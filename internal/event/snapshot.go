package event

import (
	"slices"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/unwind"
)

// Snapshot is a thread's state at one instant.
type Snapshot struct {
	Task
	Arch   arch.Arch // of Regs; Unknown if the thread has no user state
	Regs   arch.Regs
	Memory unwind.Memory
	// Cut is set if the copy of the stack ends where memory could not be read, and not at its size limit.
	Cut    bool
	Kernel []addr.Runtime // the kernel's own frames, innermost first
}

// Stack is an unwound Snapshot.
type Stack struct {
	Frames []Frame // innermost first
	End    unwind.End
}

// Frame is a frame in the encoding of the Handler that made it.
type Frame struct {
	Code    uint32
	Address addr.Rel
}

// Clone returns a copy that stays valid for the whole recording.
func (s *Stack) Clone() *Stack {
	return &Stack{Frames: slices.Clone(s.Frames), End: s.End}
}
