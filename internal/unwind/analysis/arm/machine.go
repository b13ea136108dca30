package arm

import (
	"math/bits"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

const (
	// preserved has a bit for each register that a callee must keep: r4 to r11.
	preserved = 0x0ff0
	// lostInCall has one for each that it need not.
	lostInCall = 0x500f
)

type kind uint8

const (
	unknown  kind = iota
	constant      // offset itself
	relative      // reg + offset
	loaded        // the word at reg + offset
)

// value is what a register holds, in terms of the registers at the machine's start.
type value struct {
	kind   kind
	reg    arch.Reg
	offset int32
}

func initial(reg arch.Reg) value { return value{kind: relative, reg: reg} }
func number(a addr.File) value   { return value{kind: constant, offset: int32(a)} }

func (v value) plus(n int32) value {
	if v.kind != constant && v.kind != relative && (n != 0 || v.kind == unknown) {
		return value{}
	}
	v.offset += n
	return v
}

func (v value) inFrame() bool { return v.kind == relative && v.reg == insn.SP }

// below reports whether v is known to be at, or loaded from, a lower address than w.
func (v value) below(w value) bool {
	return v.kind >= relative && w.kind == relative && v.reg == w.reg && v.offset < w.offset
}

// save is a register's copy on the stack.
type save struct{ slot, content value }

// machine runs instructions on registers whose values it does not know.
type machine struct {
	at addr.File
	it uint8
	// holds is a condition that is taken to be true, since an instruction that moves the stack pointer had it.
	holds  uint8
	called bool
	regs   [16]value
	saves  [16]save
}

func newMachine(s site) machine {
	m := machine{at: s.at, it: s.it, holds: insn.Always}
	for reg := range insn.PC {
		m.regs[reg] = initial(reg)
	}
	if s.inCall {
		m.call()
	}
	return m
}

func (m *machine) call() {
	m.called = true
	m.forget(lostInCall)
}

func (m *machine) forget(regs uint16) {
	for ; regs != 0; regs &= regs - 1 {
		m.regs[bits.TrailingZeros16(regs)] = value{}
	}
}

// written has a bit for each register that an instruction writes, other than by a call.
func written(in *instruction) uint16 {
	regs := in.Clobbers
	switch in.Op {
	case insn.Const, insn.MoveTop, insn.Add, insn.AddReg, insn.SubReg, insn.AddScaled, insn.LoadIndexed, insn.TableBranch:
		regs |= 1 << in.Rd
	case insn.Load:
		regs |= in.List
	}
	if in.Step != 0 {
		regs |= 1 << in.Rn
	}
	return regs
}

func movesSP(in *instruction) bool { return written(in)&(1<<insn.SP) != 0 }

// execute leaves the target of an indirect jump or a return in the program counter.
func (m *machine) execute(t insn.Text, in *instruction) {
	m.regs[insn.PC] = number(in.PC())
	rn, rm, result := m.regs[in.Rn], m.regs[in.Rm], value{}
	if in.Rn == insn.PC && in.Op != insn.AddReg {
		rn = number(in.PC() &^ 3)
	}
	switch in.Op {
	case insn.Const:
		result = value{kind: constant, offset: in.Imm}
	case insn.MoveTop:
		if low := m.regs[in.Rd]; low.kind == constant {
			result = value{kind: constant, offset: low.offset&0xffff | in.Imm<<16}
		}
	case insn.Add:
		result = rn.plus(in.Imm)
	case insn.AddReg:
		if rm.kind == constant {
			result = rn.plus(rm.offset)
		} else if rn.kind == constant {
			result = rm.plus(rn.offset)
		}
	case insn.SubReg:
		if rm.kind == constant {
			result = rn.plus(-rm.offset)
		}
	case insn.Load, insn.Store:
		m.transfer(t, in, rn)
		m.forget(in.Clobbers)
		m.dropFreedSaves(in)
		return
	}
	m.forget(written(in))
	if result.kind != unknown {
		m.regs[in.Rd] = result
	}
	m.dropFreedSaves(in)
}

func (m *machine) transfer(t insn.Text, in *instruction, base value) {
	if base.kind == loaded {
		base = value{}
	}
	offset, step := in.Imm, int32(4)
	if in.Swapped {
		offset, step = offset+4, -4
	}
	for list := in.List; list != 0; list, offset = list&(list-1), offset+step {
		reg, slot := arch.Reg(bits.TrailingZeros16(list)), base.plus(offset)
		switch {
		case in.Op == insn.Store:
			m.store(reg, slot, in.Rn == insn.SP && in.Step < 0)
		case in.Rn == insn.PC:
			m.regs[reg] = literal(t, addr.File(uint32(slot.offset)))
		default:
			m.regs[reg] = m.load(slot)
		}
	}
	if in.Step != 0 {
		m.regs[in.Rn] = base.plus(in.Step)
	}
}

func literal(t insn.Text, a addr.File) value {
	c := cursor.New("code", t.BytesAt(a))
	if word := c.U32(); c.Err() == nil {
		return number(addr.File(word))
	}
	return value{}
}

// store keeps track of what is pushed, and of the first copy that is made of a register in any other way.
func (m *machine) store(reg arch.Reg, slot value, push bool) {
	if slot.kind != relative {
		return
	}
	for i := range m.saves {
		if m.saves[i].slot == slot {
			m.saves[i].content = m.regs[reg]
		}
	}
	s := &m.saves[reg]
	if isFirst := s.content == initial(reg) && m.regs[reg].kind != loaded; !isFirst && (push || slot.inFrame() && m.regs[reg] == initial(reg)) {
		*s = save{slot, m.regs[reg]}
	}
}

func (m *machine) load(slot value) value {
	if slot.kind != relative {
		return value{}
	}
	for i := range m.saves {
		if m.saves[i].slot == slot {
			return m.saves[i].content
		}
	}
	if slot.below(initial(insn.SP)) {
		return value{} // written since the start
	}
	slot.kind = loaded
	return slot
}

func (m *machine) dropFreedSaves(in *instruction) {
	if !movesSP(in) {
		return
	}
	for i := range m.saves {
		if m.saves[i].slot.below(m.regs[insn.SP]) {
			m.saves[i] = save{}
		}
	}
}

// meet keeps what m and other agree on, and reports whether m changed.
func (m *machine) meet(other *machine) bool {
	before := *m
	m.called = m.called && other.called
	for i := range insn.PC {
		if m.regs[i] != other.regs[i] {
			m.regs[i] = value{}
		}
		if m.saves[i] != other.saves[i] {
			m.saves[i] = save{}
		}
	}
	return *m != before
}
