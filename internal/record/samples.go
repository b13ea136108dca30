package record

import (
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/object"
	"github.com/skink-profiler/skink/internal/process"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/unwind"
)

const jitCode = "[jit code]"

// Reasons for an incomplete stack, besides the unwinder's own.
const (
	// ReasonCopyCut is for a stack of which the source could not copy enough.
	ReasonCopyCut = "the copy of the stack was cut short"
	reasonShrunk  = "a binary shrank while it was read"
)

// Unwind implements event.Handler.
func (r *Recorder) Unwind(s *event.Snapshot) *event.Stack {
	r.stack.Frames, r.stack.End = r.stack.Frames[:0], unwind.Whole
	if s.Arch != arch.Unknown {
		r.unwindUser(r.thread(r.profile.Meta.Duration, s.Task).process, s)
	}
	return &r.stack
}

func (r *Recorder) unwindUser(p *liveProcess, s *event.Snapshot) {
	r.walked = r.walked[:0]
	fault := object.Guard(func() { r.walked, r.stack.End = r.walker.Walk(&p.space, s.Arch, &s.Regs, &s.Memory, r.walked) })
	if len(r.walked) == 0 && p.inExec {
		r.stack.End = unwind.Whole
		return
	}
	p.inExec = false
	for i := range r.walked {
		r.stack.Frames = append(r.stack.Frames, r.encode(&r.walked[i]))
	}

	quality := &r.profile.Meta.Quality
	quality.Walks++
	switch {
	case fault != nil:
		quality.Incomplete[reasonShrunk]++
	case r.stack.End == unwind.Whole:
		return
	case r.stack.End == unwind.LeftStack && s.Cut:
		quality.Incomplete[ReasonCopyCut]++
	default:
		quality.Incomplete[r.stack.End.String()]++
	}
	r.stack.Frames = append(r.stack.Frames, r.codes.named(profile.IncompleteStack, profile.CategoryOther))
}

func (r *Recorder) encode(f *unwind.Frame) event.Frame {
	if binary, ok := f.Region.Owner.(*process.Binary); ok {
		if rel, ok := f.Address.Rel(f.Region.Base); ok {
			return event.Frame{Code: r.codeOf(binary), Address: rel}
		}
	}
	return r.codes.named(jitCode, profile.CategoryOther)
}

// Sample implements event.Handler.
func (r *Recorder) Sample(s event.Sample) {
	at := r.since(s.Time)
	t := r.thread(at, s.Task)
	stack := profile.StackID(profile.None)
	if s.Stack != nil {
		stack = r.intern(t, s.Stack.Frames)
	}
	switch {
	case s.Leaf == event.Kernel || s.Leaf == "" && stack == profile.None:
		stack = r.builder.Stack(stack, r.frameID(r.codes.named(event.Kernel, profile.CategoryKernel)))
	case s.Leaf != "":
		stack = r.builder.Stack(stack, r.frameID(r.codes.named(s.Leaf, profile.CategoryOther)))
	}
	at = max(at, t.latest())
	t.Samples.Append(at, stack, s.Weight, s.State)
	if t.End != profile.Alive {
		t.End = max(t.End, at)
		if t.process.End != profile.Alive {
			t.process.End = max(t.process.End, at)
		}
	}
}

// intern returns the row of a stack. A thread's samples mostly share their
// outer frames, and those need no look-up.
func (r *Recorder) intern(t *liveThread, frames []event.Frame) profile.StackID {
	depth := 0
	for depth < min(len(frames), len(t.frames)) && t.frames[depth] == frames[len(frames)-1-depth] {
		depth++
	}
	t.frames, t.stacks = t.frames[:depth], t.stacks[:depth]
	stack := profile.StackID(profile.None)
	if depth > 0 {
		stack = t.stacks[depth-1]
	}
	for i := len(frames) - 1 - depth; i >= 0; i-- {
		stack = r.builder.Stack(stack, r.frameID(frames[i]))
		t.frames, t.stacks = append(t.frames, frames[i]), append(t.stacks, stack)
	}
	return stack
}
