package analysis

import (
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// replayed is a machine that has run from an instruction whose frame is known.
type replayed struct {
	machine
	callerFP value
}

// replay carries a frame from the start of a trail to its end.
func (z *analyzer) replay(f *frame, t *trail) (frame, bool) {
	m := replayed{newMachine(z.isa, t.at), f.regs[z.fp]}
	for ; t.next != nil; t = t.next {
		m.execute(&t.instruction)
		if t.IsCall() {
			c := z.callee(&t.instruction)
			m.enter(&t.instruction, c)
			m.resume(c)
		} else if t.Flow == insn.Branch && t.next.at != t.Target {
			m.finishProbes(&t.instruction)
		}
	}
	if t.IsCall() {
		m.enter(&t.instruction, z.callee(&t.instruction))
		if m.linked {
			m.regs[a64LR] = value{}
		}
	}
	if z.outOfStep(m.machine, t.at) {
		m.regs[m.sp] = fresh(t.at)
	}
	now := frame{top: m.locate(f.top, true), ra: m.locate(f.ra, false)}
	for reg := range arch.Reg(arch.RegCount) {
		if m.preserves(reg) {
			now.regs[reg] = m.locateSaved(f.regs[reg], reg)
		}
	}
	cleared := m.regs[m.fp].base == null || t.Effects[0].Op == insn.OpZero
	if m.linked { // where zero is the start of any constant
		cleared = m.regs[m.fp] == value{base: null} && m.regs[a64LR].base == unknown
	}
	saved := m.callerFP != initial(m.fp) || slices.ContainsFunc(m.slots, func(s slot) bool { return s.holds == m.callerFP })
	if m.linked && now.regs[a64LR].base != unknown {
		now.ra = now.regs[a64LR]
	}
	now.outermost = cleared && !saved
	return now, now.outermost || now.top.base != unknown && m.fitsCalls(f.top)
}

// outOfStep looks on to the next call, whose alignment shows whether the last unseen callee popped an argument.
func (z *analyzer) outOfStep(m machine, from addr.File) bool {
	if m.alignedSP.base == unknown {
		return false
	}
	m.pc = from
	c, calls := z.runToCall(&m)
	d, ok := m.regs[m.sp].above(m.alignedSP)
	return calls && c.fate == opaque && ok && d%callAlignment != 0
}

// locateSaved finds the caller's value of reg, which was v where the machine started.
func (m *replayed) locateSaved(v value, reg arch.Reg) value {
	if v.base == unknown {
		return v
	}
	for _, s := range m.slots {
		if depth, ok := s.at.above(m.regs[m.sp]); s.holds == v && (!ok || depth >= 0 || m.regs[reg] != v) {
			return m.pointer(s.at).content()
		}
	}
	if m.regs[reg] == v {
		return initial(reg)
	}
	if v.loaded && v.offset == 0 {
		return m.pointer(value{base: v.base, offset: v.slot}).content()
	}
	return value{}
}

// locate restates v, which is in terms of the registers where the machine started, in terms of those now.
func (m *replayed) locate(v value, inMemory bool) value {
	if now := m.pointer(v); now.base != unknown {
		return now
	}
	if v.loaded {
		return m.pointer(value{base: v.base, offset: v.slot}).content().plus(v.offset)
	}
	for _, s := range m.slots {
		if d, ok := v.above(s.holds); ok && inMemory {
			return m.pointer(s.at).content().plus(d)
		}
	}
	for reg, held := range m.regs {
		if d, ok := v.above(held); ok {
			return initial(arch.Reg(reg)).plus(d)
		}
	}
	return value{}
}

// pointer restates v by the stack pointer or, in a frame that has one and so may grow, by the frame pointer.
func (m *replayed) pointer(v value) value {
	fp := m.regs[m.fp]
	if d, ok := v.above(fp); ok && (fp == initial(m.fp) || m.load(fp) == m.callerFP) {
		return initial(m.fp).plus(d)
	}
	if d, ok := v.above(m.regs[m.sp]); ok {
		return initial(m.sp).plus(d)
	}
	return value{}
}
