package arm

import (
	"iter"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

const (
	// maxFunctionSize bounds the search backwards for a prologue.
	maxFunctionSize = 64 << 10
	// maxPrologues bounds the prologues tried. A shrink-wrapped function may have several.
	maxPrologues = 3
	// maxBehind bounds the instructions run from one prologue.
	maxBehind = 1 << 15
	// maxPreamble is how many bytes a function's first push may be ahead of the one with the link register.
	maxPreamble = 24
)

// before yields the instructions that start up to limit bytes before a, the nearest first.
func (z *Analyzer) before(a, limit addr.File) iter.Seq[*instruction] {
	return func(yield func(*instruction) bool) {
		step := 4 - 2*(a&1)
		var in instruction
		for at := a - step; a-at <= limit; at -= step {
			if in = z.DecodeARM(at, 0); in.Size == 0 {
				return
			}
			if in.End() <= a && z.startsInstruction(at) && !yield(&in) {
				return
			}
		}
	}
}

// grows returns by how many bytes an instruction extends the stack.
func grows(in *instruction) int32 {
	switch {
	case in.Rn != insn.SP || in.Cond != insn.Always:
		return 0
	case in.Op == insn.Add && in.Rd == insn.SP:
		return max(-in.Imm, 0)
	default:
		return max(-in.Step, 0)
	}
}

// growthsBefore yields the instructions before a that extend the stack, the nearest first.
func (z *Analyzer) growthsBefore(a addr.File) iter.Seq[*instruction] {
	return func(yield func(*instruction) bool) {
		step := 4 - 2*(a&1)
		for at := a - step; a-at <= maxFunctionSize; at -= step {
			c := cursor.New("code", z.BytesAt(at&^1))
			if step == 4 {
				c.Skip(2)
			}
			// Only a 16-bit push or sub, or an instruction whose base is sp, is worth decoding.
			h := c.U16()
			if c.Err() != nil {
				return
			}
			if h&0xf000 != 0xb000 && h&0xe00f != 0xe00d {
				continue
			}
			if in := z.DecodeARM(at, 0); grows(&in) > 0 && z.startsInstruction(at) && !z.IsLiteral(at) && !yield(&in) {
				return
			}
		}
	}
}

// functionStart looks before a push for the room that a function makes for arguments that came in registers.
func (z *Analyzer) functionStart(push addr.File) (start addr.File, reserved int32) {
	const maxReserved = 16
	for in := range z.before(push, maxPreamble) {
		n := grows(in)
		switch {
		case n > 0 && n <= maxReserved && in.List&^0xf == 0 && !z.IsLiteral(in.At):
			return in.At, n
		case in.Flow != insn.Next, movesSP(in):
			return push, 0
		}
	}
	return push, 0
}

// fromPrologue returns the machine that arrives at a site from the start of its function.
// If there is none, frameless says that no function with a frame can lead there.
func (z *Analyzer) fromPrologue(s site) (m *machine, frameless bool) {
	prologues := 0
	for in := range z.growthsBefore(s.at) {
		if !in.PushesLR() {
			// A leaf's frame starts with the earliest of these that leads to the site without a call.
			if prologues == 0 && !s.inCall {
				if leaf, _ := z.flood(in.At, s, true); leaf != nil {
					m = leaf
				}
			}
			continue
		}
		start, _ := z.functionStart(in.At)
		framed, complete := z.flood(start, s, false)
		if framed != nil {
			return framed, false
		}
		if prologues == 0 && !complete {
			return nil, false
		}
		if prologues++; prologues == maxPrologues || m != nil {
			break
		}
	}
	if prologues == 0 && len(z.BytesAt(s.at-maxFunctionSize)) > maxFunctionSize {
		return nil, false
	}
	return m, true
}

// flood runs every path from start, and returns what those that reach the site agree on.
// It is complete if it saw all the code that runs in the frame made there.
func (z *Analyzer) flood(start addr.File, goal site, leaf bool) (arrived *machine, complete bool) {
	states := map[visit]*machine{}
	var pending []*machine
	join := func(m *machine) {
		known := states[visit{m.at, m.holds}]
		if known == nil {
			known = new(machine)
			*known, states[visit{m.at, m.holds}] = *m, known
		} else if !known.meet(m) {
			return
		}
		pending = append(pending, known)
	}
	first := newMachine(site{at: start})
	join(&first)
	complete = true
	for steps := 0; len(pending) > 0; pending = pending[1:] {
		for m, event := *pending[0], goesOn; event == goesOn || event == calls; steps++ {
			if steps == maxBehind {
				return nil, false
			}
			in := z.DecodeARM(m.at, m.it)
			if m.at == goal.at && !goal.inCall {
				arrived = meet(arrived, &m)
			}
			event = z.step(&m, &in, join)
			if in.End() == goal.at && goal.inCall && (event == calls || event == stops && m.called) {
				arrived = meet(arrived, &m)
			}
			hasFrame := m.regs[insn.SP] != initial(insn.SP)
			switch {
			case leaf && event == calls, !m.called && event == leaves && in.Flow == insn.Returns && (hasFrame || m.regs[insn.PC] != initial(insn.LR)):
				return nil, false // no function starts there
			case event == leaves && in.Flow != insn.Returns && hasFrame && m.saves[insn.LR] != save{} && !isPLTHeader(&in):
				complete = false
				if m.called && m.regs[insn.SP].inFrame() { // with a frame, it is no tail call
					join(z.nextLabel(m, &in))
				}
			case event == jumped && (hasFrame || m.at-start < goal.at-start+maxPreamble):
				join(&m) // otherwise it is a tail call
			}
		}
	}
	return arrived, complete
}

// isPLTHeader recognises the jump to the dynamic loader's resolver.
func isPLTHeader(in *instruction) bool { return in.Op == insn.Load && in.Rn == insn.LR && in.Step != 0 }

func meet(known, m *machine) *machine {
	if known == nil {
		return new(*m)
	}
	known.meet(m)
	return known
}
