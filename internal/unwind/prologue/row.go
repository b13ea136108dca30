package prologue

import (
	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/unwind/code"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxEntryLength bounds the instructions from a function's start to its first call.
const maxEntryLength = 256

// frame says where the caller's registers are, in terms of the registers at some instruction.
type frame struct {
	top  value // the stack pointer as it was on entry
	ra   value
	regs [arch.RegCount]value
	// outermost means that the code has cleared the frame pointer without saving it, as the ABI asks of a new thread.
	outermost bool
}

// Row implements rule.Source. It looks ahead for the function's end and, failing that, back.
func (z *analyzer) Row(at rule.Place, row *rule.Row) error {
	defer z.begin()()
	f, ok := z.lookAhead(at)
	if !ok {
		f, ok = z.lookBack(at)
	}
	if !ok || !z.describe(&f, row) {
		return rule.ErrNotCovered
	}
	return nil
}

func (z *analyzer) lookAhead(at rule.Place) (frame, bool) {
	m := newMachine(z.isa, at.Addr)
	if at.InCall {
		m.pc++
		call := z.callEndingAt(m.pc)
		c := z.callee(&call)
		if c.fate == neverReturns {
			return frame{}, false
		}
		m.enter(&call, c)
		m.resume(c)
	}
	return z.frameAtExit(m, nil)
}

func (z *analyzer) frameAtExit(start machine, seen map[addr.File]bool) (f frame, ok bool) {
	ok, _ = z.toExit(start, seen, func(m *machine, _ *instruction) bool {
		top := m.regs[m.sp]
		f = frame{top: top, ra: m.load(top), regs: m.regs}
		reg, isRegister := top.base.register()
		switch {
		case !isRegister:
			return false
		case top.loaded: // gcc keeps it in a realigned frame
			return reg == m.sp || reg == m.fp
		case reg == m.sp:
			return top.offset >= 0 || !f.ra.loaded && top.offset == -m.word
		}
		// A stack pointer that is an argument belongs to another coroutine.
		return m.preserves(reg) || top.offset == -m.word
	})
	return f, ok
}

// lookBack finds an earlier instruction whose frame is known, and runs from there.
func (z *analyzer) lookBack(at rule.Place) (frame, bool) {
	seen := map[addr.File]bool{}
	for t := range z.backward(at) {
		var f frame
		var ok bool
		switch {
		case t.called, t.root && z.startsFunction(t.at):
			m := newMachine(z.isa, t.at)
			f, ok = frame{top: m.regs[m.sp], ra: m.regs[m.sp].content(), regs: m.regs}, true
		case t.Flow == code.Branch && t.next != nil:
			// Only the way not taken: what lies ahead of the place has been searched, and may mislead.
			m := newMachine(z.isa, t.Target)
			if t.next.at == t.Target {
				m.pc = t.end()
			}
			f, ok = z.frameAtExit(m, seen)
		}
		if ok {
			if f, ok = z.replay(&f, t); ok {
				return f, true
			}
		}
		seen[t.at] = true
	}
	return frame{}, false
}

// startsFunction tells a function from a case of a switch, a cold block or a
// handler of exceptions: it has yet to align the stack for its first call.
func (z *analyzer) startsFunction(a addr.File) bool {
	m := newMachine(z.isa, a)
	top := m.regs[m.sp]
	for range maxEntryLength {
		in := z.read(m.pc)
		m.execute(&in)
		if fp := m.regs[m.fp]; fp.base != unknown && m.load(fp) == initial(m.fp) && fp == m.regs[m.sp] {
			return true
		}
		switch in.Flow {
		case code.Next:
		case code.Branch:
			m.finishProbes(&in)
		case code.Jump:
			m.pc = in.Target
		case code.Call, code.CallIndirect:
			c := z.callee(&in)
			if !c.leaf {
				d, ok := top.above(m.regs[m.sp])
				return ok && d > 0 && (d+m.word)%callAlignment == 0
			}
			m.resume(c)
		default:
			return false
		}
	}
	return false
}

// replay carries a frame from the start of a trail to its end.
func (z *analyzer) replay(f *frame, t *trail) (frame, bool) {
	m := newMachine(z.isa, t.at)
	for ; t.next != nil; t = t.next {
		m.execute(&t.instruction)
		if t.isCall() {
			c := z.callee(&t.instruction)
			m.enter(&t.instruction, c)
			m.resume(c)
		} else if t.Flow == code.Branch && t.next.at != t.Target {
			m.finishProbes(&t.instruction)
		}
	}
	if t.isCall() {
		m.enter(&t.instruction, z.callee(&t.instruction))
	}
	now := frame{top: m.locate(f.top, true), ra: m.locate(f.ra, false)}
	for reg := range arch.Reg(arch.RegCount) {
		if m.preserves(reg) {
			now.regs[reg] = m.locateSaved(f.regs[reg], reg)
		}
	}
	now.outermost = m.regs[m.fp].base == null && f.regs[m.fp] == initial(m.fp) && now.regs[m.fp].base == unknown
	return now, now.outermost || now.top.base != unknown && m.fitsCalls(f.top)
}

// locateSaved finds the caller's value of reg, which was v where the machine started.
func (m *machine) locateSaved(v value, reg arch.Reg) value {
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
func (m *machine) locate(v value, inMemory bool) value {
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
func (m *machine) pointer(v value) value {
	fp := m.regs[m.fp]
	if d, ok := v.above(fp); ok && (fp == initial(m.fp) || m.load(fp) == initial(m.fp)) {
		return initial(m.fp).plus(d)
	}
	if d, ok := v.above(m.regs[m.sp]); ok {
		return initial(m.sp).plus(d)
	}
	return value{}
}
