package profile

import "slices"

// Frames for time whose place is not known. At the root, one is all that is known of a sample.
const (
	InKernel    = "[kernel]"       // in the kernel, which skink may not look into
	Unsampled   = "[unsampled]"    // on a CPU, with no sample to show for it
	ShortWaits  = "[short waits]"  // blocked, for a short while at a time
	UnseenWaits = "[unseen waits]" // blocked for longer, yet its stack could not be read
	Queued      = "[runnable]"     // waiting for a CPU
)

// Stackless reports whether a stack is None, or only one of the frames for an unknown place.
func (p *Profile) Stackless(id StackID) bool {
	if id == None {
		return true
	}
	switch p.rootLabel(id) {
	case InKernel, Unsampled, ShortWaits, UnseenWaits, Queued:
		return true
	}
	return false
}

// rootLabel returns the name of a stack that is one frame with no code, or else "".
func (p *Profile) rootLabel(id StackID) string {
	if stack := p.Stacks[id]; stack.Caller == None {
		if f := &p.Funcs[p.Frames[stack.Frame].Func]; f.Lib == None {
			return f.Name
		}
	}
	return ""
}

// WithUnknownStacks returns, by State, the stacks for time in which no sample was taken, and a profile that has them.
// That shares all else with p, which stays as it is.
func (p *Profile) WithUnknownStacks() (*Profile, [Runnable + 1]StackID) {
	names, stacks := []string{Running: Unsampled, Blocked: ShortWaits, Runnable: Queued}, [...]StackID{None, None, None}
	for id := range StackID(len(p.Stacks)) {
		if state := slices.Index(names, p.rootLabel(id)); state >= 0 {
			stacks[state] = id
		}
	}
	c := *p
	c.Funcs, c.Frames, c.Stacks = slices.Clip(p.Funcs), slices.Clip(p.Frames), slices.Clip(p.Stacks)
	for state, name := range names {
		if stacks[state] == None {
			stacks[state] = StackID(len(c.Stacks))
			c.Stacks = append(c.Stacks, Stack{None, FrameID(len(c.Frames))})
			c.Frames = append(c.Frames, Frame{Func: FuncID(len(c.Funcs)), Symbol: None, Category: CategoryOther})
			c.Funcs = append(c.Funcs, Func{Name: name, Lib: None})
		}
	}
	return &c, stacks
}
