package ehabi

import (
	"math/bits"
	"slices"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	sp, lr, pc arch.Reg = 13, 14, 15
	// scratch has a bit for each register that a function need not keep: r0 to r3, and r12.
	scratch = 0x100f
	// maxFrameSize keeps offsets from overflowing.
	maxFrameSize = 1 << 30
	// maxLoads bounds how often an entry may load its stack pointer from memory.
	maxLoads = 8
)

// pointer is a register plus an offset, after following the pointers at each of loads.
type pointer struct {
	reg    arch.Reg
	loads  []int32
	offset int32
}

func (p pointer) load() pointer {
	return pointer{reg: p.reg, loads: append(slices.Clip(p.loads), p.offset)}
}

// expression returns p in DWARF's operations (DWARF 5, 7.7.1).
func (p pointer) expression() []byte {
	expr := rule.RegisterExpr(p.reg)
	for _, n := range p.loads {
		expr = append(rule.AppendPlus(expr, n), rule.OpDeref)
	}
	return rule.AppendPlus(expr, p.offset)
}

// machine runs opcodes on registers whose values it does not know.
type machine struct {
	ops    cursor.Cursor
	vsp    pointer
	popped uint16
	slots  [16]pointer
}

// execute turns opcodes into a row (section 10.3).
func execute(ops []byte, row *rule.Row) error {
	m := machine{ops: cursor.New("opcodes", ops), vsp: pointer{reg: sp}}
	for m.ops.Len() > 0 && m.ops.Err() == nil {
		op := m.ops.U8()
		if op == 0xb0 { // finish
			break
		}
		if refuses := m.run(op); refuses && m.ops.Err() == nil {
			return rule.ErrNotCovered
		}
		if len(m.vsp.loads) > maxLoads {
			m.ops.Failf("the stack pointer is loaded more than %d times", maxLoads)
		}
	}
	if m.ops.Err() == nil {
		m.describe(row)
	}
	return m.ops.Err()
}

func (m *machine) run(op byte) (refuses bool) {
	low := int64(op & 7)
	switch {
	case op < 0x40:
		m.move(4*int64(op) + 4)
	case op < 0x80:
		m.move(-4*int64(op&0x3f) - 4)
	case op < 0x90:
		mask := uint16(op)<<12 | uint16(m.ops.U8())<<4
		m.pop(mask)
		return mask == 0
	case op < 0xa0 && op != 0x9d && op != 0x9f:
		m.moveTo(arch.Reg(op & 15))
	case op&0xf0 == 0xa0: // r4 and up, and perhaps lr
		m.pop((2<<low-1)<<4 | uint16(op&8)<<11)
	case op == 0xb1:
		m.pop(m.lowMask(op))
	case op == 0xb2:
		m.move(0x204 + 4*int64(min(m.ops.ULEB(), maxFrameSize)))
	case op == 0xb3: // floating-point registers as FSTMFDX saves them, with a word of padding
		m.move(8*int64(m.ops.U8()&15) + 12)
	case op == 0xb4: // the return address's authentication code
		m.move(4)
	case op == 0xb5: // vsp is that code's modifier
	case op&0xf8 == 0xb8:
		m.move(8*low + 12)
	case op == 0xc6, op == 0xc8, op == 0xc9: // a range of iWMMXt or floating-point registers
		m.move(8*int64(m.ops.U8()&15) + 8)
	case op == 0xc7: // iWMMXt's control registers
		m.move(4 * int64(bits.OnesCount16(m.lowMask(op))))
	case op&0xf8 == 0xc0, op&0xf8 == 0xd0:
		m.move(8*low + 8)
	default:
		m.ops.Failf("opcode %#x is reserved", op)
	}
	return false
}

// lowMask reads an operand that picks some of four registers.
func (m *machine) lowMask(op byte) uint16 {
	mask := m.ops.U8()
	if mask == 0 || mask > 15 {
		m.ops.Failf("opcode %#x %#x is reserved", op, mask)
	}
	return uint16(mask)
}

func (m *machine) move(bytes int64) {
	to := int64(m.vsp.offset) + bytes
	if to > maxFrameSize || to < -maxFrameSize {
		m.ops.Failf("the frame is larger than %d bytes", maxFrameSize)
	}
	m.vsp.offset = int32(to)
}

func (m *machine) moveTo(reg arch.Reg) {
	if m.vsp = (pointer{reg: reg}); m.popped&(1<<reg) != 0 {
		m.vsp = m.slots[reg].load()
	}
}

func (m *machine) pop(mask uint16) {
	m.popped |= mask
	for reg := range m.slots {
		if mask&(1<<reg) != 0 {
			m.slots[reg] = m.vsp
			m.move(4)
		}
	}
	if mask&(1<<sp) != 0 {
		m.moveTo(sp)
	}
}

func (m *machine) describe(row *rule.Row) {
	*row = rule.Row{CFA: rule.Location{How: rule.InRegister, Reg: m.vsp.reg, Offset: m.vsp.offset}, Return: lr}
	if m.vsp.loads != nil {
		row.CFA = rule.Location{How: rule.IsExpression, Expr: m.vsp.expression()}
	}
	if m.popped&(1<<pc) != 0 {
		// Only the kernel saves every register.
		row.Return, row.Signal = pc, m.popped == 0xffff
	}
	for reg, slot := range m.slots {
		switch l := &row.Regs[reg]; {
		case arch.Reg(reg) == sp && !row.Signal:
		case m.popped&(1<<reg) == 0:
			if scratch&(1<<reg) != 0 {
				l.How = rule.Undefined
			}
		case slot.reg == m.vsp.reg && slices.Equal(slot.loads, m.vsp.loads):
			*l = rule.Location{How: rule.AtCFA, Offset: slot.offset - m.vsp.offset}
		default:
			*l = rule.Location{How: rule.AtExpression, Expr: slot.expression()}
		}
	}
}
