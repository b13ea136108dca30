package geckostack

import (
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
)

// Placement counts the labels of a call tree: one for each place in it that a label has.
type Placement struct{ Moved, Left int }

// PlaceLabels moves each label under the native frame after it, if that is evidently the function that pushed it.
// It changes p, whose frames must have their names.
func PlaceLabels(p *profile.Profile) Placement {
	m := &mover{evidence: gather(p), b: profile.NewBuilder(), places: make([]place, len(p.Stacks)), moved: make([]bool, len(p.Stacks))}
	for row := range p.Stacks {
		m.places[row] = m.place(profile.StackID(row))
	}
	for t := range p.Threads() {
		t.RenumberStacks(m.whole)
	}
	counts := m.count()
	p.Frames, p.Stacks = m.b.Profile.Frames, m.b.Profile.Stacks
	return counts
}

type mover struct {
	*evidence
	b      *profile.Builder
	places []place // by old stack
	moved  []bool  // by old stack, for those that end in a label
}

// place is an old stack in the new table. Its last frames are held back while more inlined ones may follow.
type place struct {
	call  profile.StackID // the old stack of the real function, if labels come before that; or None
	stack profile.StackID // the new stack, if call is None or done is set
	done  bool
}

func (m *mover) place(old profile.StackID) place {
	caller := m.p.Stacks[old].Caller
	switch {
	case caller != profile.None && m.isCall(old) && m.frame(caller).Pushed:
		return place{call: old}
	case caller != profile.None && m.frame(old).InlineDepth > 0 && m.places[caller].call != profile.None:
		return place{call: m.places[caller].call}
	}
	return place{call: profile.None, stack: m.b.Stack(m.whole(caller), m.b.Frame(*m.frame(old))), done: true}
}

// whole returns the new row of an old stack that has all the inlined frames of its last address.
func (m *mover) whole(old profile.StackID) profile.StackID {
	if old == profile.None {
		return profile.None
	}
	at := &m.places[old]
	if !at.done {
		at.stack, at.done = m.merge(at.call, old), true
	}
	return at.stack
}

// merge puts the labels before call among the frames from call to last, which are of one address.
func (m *mover) merge(call, last profile.StackID) profile.StackID {
	chain := []profile.StackID{last}
	for last != call {
		last = m.p.Stacks[last].Caller
		chain = append(chain, last)
	}
	slices.Reverse(chain)
	labels, _ := m.labelsBefore(call)
	slices.Reverse(labels)

	// A label that lies between one that the function pushed and the function's own callees is its own too.
	first := slices.IndexFunc(labels, func(label profile.StackID) bool {
		return m.pushed[m.frame(label).Func] || m.namesake(label, chain) >= 0
	})
	if first < 0 {
		first = len(labels)
	}
	stack := m.whole(m.p.Stacks[append(labels, call)[first]].Caller)
	next := 0
	descend := func(to int) {
		for ; next < to; next++ {
			stack = m.b.Stack(stack, m.b.Frame(*m.frame(chain[next])))
		}
	}
	for _, label := range labels[first:] {
		descend(max(m.namesake(label, chain), 0) + 1)
		stack, m.moved[label] = m.b.Stack(stack, m.b.Frame(*m.frame(label))), true
	}
	descend(len(chain))
	return stack
}

// namesake returns the index of the first frame that a label is named after, or -1.
func (m *mover) namesake(label profile.StackID, chain []profile.StackID) int {
	return slices.IndexFunc(chain, func(s profile.StackID) bool { return namesAgree(m.function(label).Name, m.function(s).Name) })
}

// count merges stacks as a call tree does, so that a label counts once however many addresses lead to it.
func (m *mover) count() (counts Placement) {
	type node struct {
		parent int
		fn     profile.FuncID
	}
	rows, nodes, moved := make([]int, len(m.p.Stacks)), map[node]int{}, map[int]bool{}
	for row, s := range m.p.Stacks {
		n := node{fn: m.p.Frames[s.Frame].Func}
		if s.Caller != profile.None {
			n.parent = rows[s.Caller]
		}
		if nodes[n] == 0 {
			nodes[n] = len(nodes) + 1
		}
		rows[row] = nodes[n]
		if m.p.Frames[s.Frame].Pushed {
			moved[rows[row]] = moved[rows[row]] || m.moved[row]
		}
	}
	for _, was := range moved {
		if was {
			counts.Moved++
		} else {
			counts.Left++
		}
	}
	return counts
}
