package analysis

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// maxEntryLength bounds the instructions from a function's start to its first call.
	maxEntryLength = 256
	// maxPrologueSize bounds the bytes between setting the frame pointer and pushing the last register.
	maxPrologueSize = 96
)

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
	} else if t := z.prologueTo(at, &f); t != nil {
		if f, ok = z.frameAtExit(newMachine(z.isa, t.at), nil); ok {
			f, ok = z.replay(&f, t)
		}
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
		if c.fate == neverReturns || !c.leaf && z.startsFunction(m.pc) {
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
		f = frame{top: top, ra: m.returnAddress(), regs: m.regs}
		if m.linked {
			return m.returnsByLink(&f)
		}
		// V8 moves the return address up, over the arguments that it drops.
		if from, ok := f.ra.base.register(); ok && f.ra.loaded && f.ra.offset == 0 && (from == m.sp || from == m.fp) && !top.loaded {
			top = value{base: f.ra.base, offset: f.ra.slot}
			f.top = top
		}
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

// prologueTo returns the path from where the frame pointer was set, if that is just before a place whose frame
// depends on it. Registers may yet be pushed there, which an epilogue that goes by the frame pointer does not show.
func (z *analyzer) prologueTo(at rule.Place, f *frame) *trail {
	if f.top.base != initial(z.fp).base {
		return nil
	}
	for back := range addr.File(maxPrologueSize) {
		first := &trail{instruction: z.read(at.Addr - back - 1)}
		if !first.Copies(z.sp, z.fp) {
			continue
		}
		for t := first; t.Flow == insn.Next || t.Flow == insn.Branch || z.callee(&t.instruction).leaf; t = t.next {
			if t.next = (&trail{instruction: z.read(t.end())}); t.next.end() > at.Addr {
				return first
			}
		}
		break
	}
	return nil
}

// lookBack finds an earlier instruction whose frame is known, and runs from there.
func (z *analyzer) lookBack(at rule.Place) (frame, bool) {
	seen := map[addr.File]bool{}
	for t := range z.backward(at) {
		var f frame
		var ok bool
		switch {
		case t.entry:
			m := newMachine(z.isa, t.at)
			f, ok = frame{top: m.regs[m.sp], ra: m.returnAddress(), regs: m.regs}, true
		case t.Flow == insn.Branch && t.next != nil:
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
	_, calls := z.runToCall(&m)
	if m.linked {
		return m.savedLink()
	}
	d, ok := initial(m.sp).above(m.regs[m.sp])
	return m.madeRecord || !m.calleePops && calls && ok && d > 0 && (d+m.word)%callAlignment == 0 || !calls && z.savesRegisters(a)
}

// savesRegisters knows an x86-64 prologue with no call on the straight path but of leaves. Other code pushes
// a register that it must keep only as an argument, which goes straight to its call, in pairs that keep the alignment.
func (z *analyzer) savesRegisters(a addr.File) bool {
	m := newMachine(z.isa, a)
	for n := 0; n < maxEntryLength && z.word == 8 && z.spend(); n++ {
		in := z.read(m.pc)
		if m.execute(&in); in.Flow != insn.Next {
			first := m.load(initial(m.sp).plus(-m.word))
			reg, isRegister := first.base.register()
			d, ok := initial(m.sp).above(m.regs[m.sp])
			saves := ok && d > 0 && isRegister && first == initial(reg) && m.preserves(reg)
			return saves && (in.Flow == insn.Branch || in.IsCall() && (d+m.word)%callAlignment == 0)
		}
	}
	return false
}

func (z *analyzer) makesRecord(a addr.File) bool {
	m := newMachine(z.isa, a)
	z.runToCall(&m)
	return m.madeRecord && !m.linked && m.regs[m.fp] == initial(m.sp).plus(-m.word)
}

// runToCall takes no branch, and stops at the first call that is not of a leaf.
func (z *analyzer) runToCall(m *machine) (callee, bool) {
	for n := 0; n < maxEntryLength && z.spend(); n++ {
		in := z.read(m.pc)
		m.execute(&in)
		switch in.Flow {
		case insn.Next:
		case insn.Branch:
			m.finishProbes(&in)
		case insn.Jump:
			m.pc = in.Target
		case insn.Call, insn.CallIndirect:
			c := z.callee(&in)
			if !c.leaf {
				return c, true
			}
			m.resume(c)
		default:
			return callee{}, false
		}
	}
	return callee{}, false
}
