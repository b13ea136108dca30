package profile

// MergeEqualRows stores equal functions, frames and stacks once again, after
// frames have been changed in place. A Builder of p is of no use afterwards.
func (p *Profile) MergeEqualRows() {
	b := NewBuilder()
	frames, stacks := make(renumbering[FrameID], len(p.Frames)), make(renumbering[StackID], len(p.Stacks))
	for i, frame := range p.Frames {
		frame.Func = b.Func(p.Funcs[frame.Func])
		frames[i] = b.Frame(frame)
	}
	for i, s := range p.Stacks {
		stacks[i] = b.Stack(stacks.of(s.Caller), frames[s.Frame])
	}
	p.Funcs, p.Frames, p.Stacks = b.Profile.Funcs, b.Profile.Frames, b.Profile.Stacks
	for t := range p.Threads() {
		t.RenumberStacks(stacks.of)
	}
}
