package firefox

import "github.com/skink-profiler/skink/internal/profile"

// waits holds the rows that are added for waiting samples. The Firefox Profiler
// takes a sample's category from its innermost frame, so such a sample gets a
// copy of that frame in the category Blocked or Runnable. The copy has the same
// func, which leaves the call tree's shape alone.
type waits struct {
	frames    []waitingFrame
	stacks    []profile.Stack
	originals []profile.StackID // for each of stacks
	rows      map[waitingStack]profile.StackID
}

type waitingFrame struct {
	frame    profile.FrameID
	category int64
}

type waitingStack struct {
	stack profile.StackID
	state profile.State
}

func findWaits(p *profile.Profile) *waits {
	w := &waits{rows: map[waitingStack]profile.StackID{}}
	frameRows := map[waitingFrame]profile.FrameID{}
	add := func(key waitingStack) {
		stack := p.Stacks[key.stack]
		frame := waitingFrame{stack.Frame, rowBlocked}
		if key.state == profile.Runnable {
			frame.category = rowRunnable
		}
		var known bool
		if stack.Frame, known = frameRows[frame]; !known {
			stack.Frame = profile.FrameID(len(p.Frames) + len(w.frames))
			frameRows[frame] = stack.Frame
			w.frames = append(w.frames, frame)
		}
		w.rows[key] = profile.StackID(len(p.Stacks) + len(w.stacks))
		w.stacks = append(w.stacks, stack)
		w.originals = append(w.originals, key.stack)
	}
	for t := range p.Threads() {
		for i, state := range t.Samples.State {
			if key := (waitingStack{t.Samples.Stack[i], state}); key.waits() {
				if _, known := w.rows[key]; !known {
					add(key)
				}
			}
		}
	}
	return w
}

func (s waitingStack) waits() bool { return s.state != profile.Running && s.stack != profile.None }

// row returns the stored row of a sample's stack.
func (w *waits) row(stack profile.StackID, state profile.State) profile.StackID {
	if key := (waitingStack{stack, state}); key.waits() {
		return w.rows[key]
	}
	return stack
}
