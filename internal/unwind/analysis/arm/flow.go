package arm

import (
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/code"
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
	case in.Cond == code.Always, in.Cond == m.holds:
	case in.Cond == m.holds^1:
		if in.Flow != code.Next {
			m.holds = code.Always
		}
		return goesOn
	case in.Flow != code.Next:
		skipped := *m
		skipped.holds = code.Always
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
	if in.Flow == code.Undecoded || in.Flow == code.Traps || m.called && pushesLR(in) && m.regs[code.LR].kind == unknown {
		return stops
	}
	m.execute(z.Text, in)
	if in.Flow == code.Next {
		return goesOn
	}
	m.holds = code.Always
	switch in.Flow {
	case code.Branch:
		fork(m)
		fallthrough
	case code.Jump:
		m.at, m.it = in.Target, 0
		return jumped
	case code.Returns:
		return leaves
	case code.JumpIndirect:
		if m.regs[code.LR] != number(in.End()) {
			return z.jumpIndirect(m, in, fork)
		}
	}
	m.call()
	if in.Cond == code.Always && z.isData(m.at) {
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
	if !m.popped(m.regs[code.LR]) && z.isGoto(in) {
		fork(z.nextLabel(*m, in))
	}
	return leaves
}

// nextLabel goes on after a computed goto, where one of its labels probably is.
// If the next function is there instead, the lost link register will show that.
func (z *Analyzer) nextLabel(m machine, jump *instruction) *machine {
	m.call()
	m.at, m.it = z.skipData(jump.End()), 0
	return &m
}

// isGoto tells a computed goto from a tail call, which is a bx to an address that has its Thumb bit already.
func (z *Analyzer) isGoto(jump *instruction) bool {
	c := cursor.New("code", z.BytesAt(jump.At&^1))
	if jump.At&1 == 0 {
		return jump.Op == code.LoadIndexed || c.U32()&0x0ffffff0 == 0x01a0f000 // mov pc
	}
	if c.U16()&0xff87 == 0x4687 { // mov pc
		return true
	}
	for in := range z.before(jump.At, maxDispatch) {
		if written(in)&(1<<jump.Rn) != 0 {
			c = cursor.New("code", z.BytesAt(in.At&^1))
			return jump.Op == code.Add && c.U32()&0xf0fffff0 == 0x0001f040 // orr with 1
		}
	}
	return false
}
