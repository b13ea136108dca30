package arm

import (
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// event is how an instruction ends or interrupts a path.
type event uint8

const (
	goesOn   event = iota
	jumped         // the machine is at the target
	calls          // the machine is at the return address
	leaves         // by a return or an indirect jump, to what the program counter holds
	switches       // within the function, to places that were passed to fork
	stops
)

// step runs one instruction. Where control can go two ways, one of them is passed to fork.
func (z *Analyzer) step(m *machine, in *instruction, fork func(*machine)) event {
	m.at, m.it = in.End(), in.NextIT
	switch {
	case in.Cond == insn.Always, in.Cond == m.holds:
	case in.Cond == m.holds^1:
		if in.Flow != insn.Next {
			m.holds = insn.Always
		}
		return goesOn
	case in.Flow != insn.Next:
		skipped := *m
		skipped.holds = insn.Always
		fork(&skipped)
	case movesSP(in):
		skipped := *m
		skipped.holds, m.holds = in.Cond^1, in.Cond
		fork(&skipped)
	default:
		m.forget(written(in))
		return goesOn
	}
	// A call overwrites the link register, so no function saves it after one. That call never returns.
	if in.Flow == insn.Undecoded || in.Flow == insn.Traps || m.called && in.PushesLR() && m.regs[insn.LR].kind == unknown {
		return stops
	}
	m.execute(z.Text, in)
	if in.Flow == insn.Next {
		return goesOn
	}
	m.holds = insn.Always
	switch in.Flow {
	case insn.Branch:
		fork(m)
		fallthrough
	case insn.Jump:
		m.at, m.it = in.Target, 0
		return jumped
	case insn.Returns:
		return leaves
	case insn.JumpIndirect:
		if m.regs[insn.LR] != number(in.End()) {
			return z.jumpIndirect(m, in, fork)
		}
	}
	m.call()
	if in.Cond == insn.Always && z.IsData(m.at) {
		return stops
	}
	return calls
}

func (z *Analyzer) jumpIndirect(m *machine, in *instruction, fork func(*machine)) event {
	cases := z.cases(in)
	for _, target := range cases {
		m.at, m.it = target, 0
		fork(m)
	}
	if len(cases) > 0 {
		return switches
	}
	if !m.popped(m.regs[insn.LR]) && z.isGoto(in) {
		fork(z.nextLabel(*m, in))
	}
	return leaves
}

// nextLabel goes on after a computed goto, where one of its labels probably is.
// If the next function is there instead, the lost link register will show that.
func (z *Analyzer) nextLabel(m machine, jump *instruction) *machine {
	m.call()
	m.at, m.it = z.SkipData(jump.End()), 0
	return &m
}

// isGoto tells a computed goto from a tail call, which is a bx to an address that has its Thumb bit already.
func (z *Analyzer) isGoto(jump *instruction) bool {
	c := cursor.New("code", z.BytesAt(jump.At&^1))
	if jump.At&1 == 0 {
		return jump.Op == insn.LoadIndexed || c.U32()&0x0ffffff0 == 0x01a0f000 // mov pc
	}
	if c.U16()&0xff87 == 0x4687 { // mov pc
		return true
	}
	for in := range z.before(jump.At, maxDispatch) {
		if written(in)&(1<<jump.Rn) != 0 {
			c = cursor.New("code", z.BytesAt(in.At&^1))
			return jump.Op == insn.Add && c.U32()&0xf0fffff0 == 0x0001f040 // orr with 1
		}
	}
	return false
}
