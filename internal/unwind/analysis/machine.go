package analysis

import (
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

const (
	maxOffset = 1 << 28
	maxSlots  = 64
	// callAlignment is that of the stack pointer at a call to code that the compiler cannot see.
	callAlignment = 16
)

// instruction is a decoded instruction and its address.
type instruction struct {
	insn.Semantics
	at addr.File
}

func (in *instruction) end() addr.File { return in.at + in.Size }

// symbol stands for a number: a register's value where the machine started, or a later stack pointer.
type symbol uint64

const (
	unknown symbol = 0
	null    symbol = arch.RegCount + 1
)

func initial(reg arch.Reg) value { return value{base: symbol(reg) + 1} }

// fresh names the stack pointer that the instruction at a leaves, when it is not known otherwise.
func fresh(a addr.File) value { return value{base: null + 1 + symbol(a)} }

func (s symbol) register() (arch.Reg, bool) { return arch.Reg(s - 1), s != unknown && s < null }

// value is base+offset or, if loaded, [base+slot]+offset as memory was where the machine started.
type value struct {
	base         symbol
	slot, offset int32
	loaded       bool
}

func (v value) plus(n int32) value {
	sum := int64(v.offset) + int64(n)
	if v.base == unknown || sum > maxOffset || sum < -maxOffset {
		return value{}
	}
	v.offset = int32(sum)
	return v
}

// above returns v-w, if that is known.
func (v value) above(w value) (int32, bool) {
	return v.offset - w.offset, v.base != unknown && v.base == w.base && v.loaded == w.loaded && v.slot == w.slot
}

// content is the word that v pointed at where the machine started.
func (v value) content() value {
	if v.base == unknown || v.loaded {
		return value{}
	}
	return value{base: v.base, slot: v.offset, loaded: true}
}

type slot struct{ at, holds value }

// machine is the state of one path through the code. Copies are independent.
type machine struct {
	*isa
	pc       addr.File
	regs     [arch.RegCount]value
	slots    []slot // never changed in place
	compared [2]arch.Reg
	// The stack pointer at the last call, and at the last that needed it aligned.
	callSP, alignedSP value
	madeRecord        bool // it has pushed the frame pointer, and pointed it there
}

func newMachine(s *isa, pc addr.File) machine {
	m := machine{isa: s, pc: pc, compared: [2]arch.Reg{arch.NoReg, arch.NoReg}}
	for reg := range arch.Reg(arch.RegCount) {
		m.regs[reg] = initial(reg)
	}
	return m
}

func (m *machine) get(reg arch.Reg) value {
	if reg == arch.NoReg {
		return value{}
	}
	return m.regs[reg]
}

// execute runs all of an instruction but its jump or call.
func (m *machine) execute(in *instruction) {
	if in.Flow != insn.Branch {
		m.compared[0] = arch.NoReg
	}
	for _, e := range in.Effects {
		switch e.Op {
		case insn.OpMove:
			m.regs[e.To] = m.get(e.From).plus(e.N)
		case insn.OpLoad:
			m.regs[e.To] = m.load(m.get(e.From).plus(e.N))
		case insn.OpStore:
			v := m.get(e.From)
			// arm64 saves registers anywhere in a frame, and after a tail call saves again what it has reloaded.
			again := m.linked && v.loaded && m.preserves(e.From) && (e.To == m.sp || e.To == m.fp)
			// Before a tail call, V8 moves what was on top of the stack, and the return address is among that.
			moved := !m.linked && m.word == 8 && e.To == m.sp && v.loaded && v.base == initial(m.sp).base && m.callSP.base == unknown
			if pushed := e.To == m.sp && e.N < 0; !again && !moved && !pushed && !m.matters(v) {
				v = value{}
			}
			m.store(m.get(e.To).plus(e.N), v)
		case insn.OpAdd, insn.OpSubtract:
			n, constant := m.get(arch.Reg(e.N)).above(value{base: null})
			if e.Op == insn.OpSubtract {
				n = -n
			}
			// Only arm64 has to put a frame's size in a register. On x86 a number that began as zero is a counter.
			if m.regs[e.To] = m.get(e.From).plus(n); !constant || !m.linked {
				m.regs[e.To] = value{}
			}
		case insn.OpZero:
			m.regs[e.To] = value{base: null}
		case insn.OpCompare:
			m.compared = [2]arch.Reg{e.To, e.From}
		}
	}
	if m.regs[m.sp].base == unknown {
		m.regs[m.sp] = fresh(in.at)
	}
	m.madeRecord = m.madeRecord || in.Copies(m.sp, m.fp) && m.load(m.regs[m.fp]) == initial(m.fp)
	m.pc = in.end()
}

// finishProbes skips the rest of a loop that touches each page of a large frame,
// and reports whether the branch just executed closes one.
func (m *machine) finishProbes(in *instruction) bool {
	limit := m.compared[0]
	if limit == m.sp {
		limit = m.compared[1]
	} else if m.compared[1] != m.sp {
		return false
	}
	if _, ok := m.get(limit).above(m.regs[m.sp]); !ok || !in.Unequal || in.Target > in.at {
		return false
	}
	m.regs[m.sp] = m.regs[limit]
	return true
}

func (m *machine) load(at value) value {
	for _, s := range m.slots {
		if s.at == at {
			return s.holds
		}
	}
	return at.content()
}

// matters tells a saved register or stack pointer from the many locals of a large function.
func (m *machine) matters(v value) bool {
	reg, ok := v.base.register()
	return !v.loaded && (v.base > null || ok && (reg == m.sp || m.preserves(reg) && v.offset == 0))
}

// store takes it that saved registers are not overwritten through pointers that it does not follow.
func (m *machine) store(at, v value) {
	if at.base == unknown || at.loaded {
		return
	}
	if i := slices.IndexFunc(m.slots, func(s slot) bool { return s.at == at }); i >= 0 {
		if m.slots[i].holds != v {
			m.slots = slices.Clone(m.slots)
			m.slots[i].holds = v
		}
	} else if v.base != unknown && len(m.slots) < maxSlots {
		m.slots = append(slices.Clip(m.slots), slot{at, v})
	}
}

// enter notes a call that is about to be made.
func (m *machine) enter(in *instruction, c callee) {
	sp := m.regs[m.sp]
	if c.fate == opaque && !m.calleePops {
		// Out of step with the last such call: that one never returned, or took its arguments with it.
		if d, ok := sp.above(m.alignedSP); ok && d%callAlignment != 0 {
			sp = fresh(in.at)
		}
		m.regs[m.sp], m.alignedSP = sp, sp
	}
	if !c.leaf {
		m.callSP = sp
	}
}

// resume does what a callee may have done by the time that it returns.
func (m *machine) resume(c callee) {
	sp := m.regs[m.sp]
	for reg := range arch.Reg(arch.RegCount) {
		if !m.preserves(reg) && !c.leaf || c.changes&(1<<reg) != 0 {
			m.regs[reg] = value{}
		}
	}
	m.regs[m.sp] = sp.plus(c.pops)
	if m.calleePops && c.fate != returns {
		m.regs[m.sp] = fresh(m.pc - 1)
	}
	if m.linked {
		m.regs[a64LR] = value{}
	}
	dead := func(s slot) bool { d, ok := s.at.above(sp); return ok && d < 0 }
	if slices.ContainsFunc(m.slots, dead) {
		m.slots = slices.DeleteFunc(slices.Clone(m.slots), dead)
	}
}

// fitsCalls reports whether the path's calls can have been made from a frame whose return address is at top.
// They cannot if the path ran on from a call that never returns into another function.
func (m *machine) fitsCalls(top value) bool {
	if d, ok := top.above(m.callSP); ok && d <= 0 {
		return false
	}
	d, ok := top.above(m.alignedSP)
	return !ok || (d+m.returnSize())%callAlignment == 0
}
