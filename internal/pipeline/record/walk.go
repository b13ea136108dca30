package record

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

// Reasons for an incomplete stack, besides the unwinder's own.
const (
	// ReasonCopyCut is for a stack of which the source could not copy enough.
	ReasonCopyCut = "the copy of the stack was cut short"
	reasonShrunk  = "a binary shrank while it was read"
)

// Unwind implements event.Handler.
func (r *Recorder) Unwind(s *event.Snapshot) *event.Stack {
	r.stack = event.Stack{Frames: r.stack.Frames[:0]}
	if !r.omit.Native {
		r.stack.Frames = r.appendKernel(r.stack.Frames, s.Kernel)
	}
	if s.Arch != arch.Unknown || len(s.Callers) > 0 {
		r.unwindUser(r.thread(r.profile.Meta.Duration, s.Task).process, s)
	}
	if r.omit.Native && len(r.stack.Frames) == 0 {
		r.stack.Frames = append(r.stack.Frames, r.codes.named(profile.NoLabel, profile.CategoryOther))
	}
	return &r.stack
}

func (r *Recorder) unwindUser(p *liveProcess, s *event.Snapshot) {
	stack, kernel := &r.stack, len(r.stack.Frames)
	r.walked = r.walked[:0]
	space := r.spaceFor(p, s)
	fault := object.Guard(func() {
		if s.Arch == arch.Unknown {
			r.walked, stack.End = r.walker.Follow(space, s.Callers, r.walked)
			r.appendFrames(nil)
		} else {
			r.trails.warm(s)
			r.walked, stack.End = r.walker.Walk(space, s.Arch, &s.Regs, &s.Memory, r.walked)
			r.trails.keep(s, r.walked)
			r.appendFrames(&s.Memory)
		}
	})
	// The old program's address can fall into the new one's code, but its stack is gone.
	if p.inExec && (len(r.walked) == 0 || len(r.walked) == 1 && len(s.Kernel) > 0 && stack.End != unwind.Whole) {
		stack.Frames, stack.End = stack.Frames[:kernel], unwind.Whole
		return
	}
	p.inExec = false

	stack.Walk.Uncounted = true
	switch {
	case fault != nil:
		stack.Walk.Incomplete = reasonShrunk
	case stack.End == unwind.Whole:
		return
	case stack.End == unwind.LeftStack && s.Cut:
		stack.Walk.Incomplete = ReasonCopyCut
	default:
		stack.Walk.Incomplete = stack.End.String()
	}
	stack.Frames = append(stack.Frames, r.codes.named(profile.IncompleteStack, profile.CategoryOther))
}

func (r *Recorder) encode(f *unwind.Frame) event.Frame {
	if f.Region.Generated {
		if frame, ok := r.encodeGenerated(f); ok {
			return frame
		}
	}
	if binary, ok := f.Region.Owner.(*space.Binary); ok {
		if rel, ok := f.Address.Rel(f.Region.Base); ok {
			return event.Frame{Code: r.codeOf(binary), Address: rel}
		}
	}
	return r.codes.named(jitCode, profile.CategoryOther)
}
