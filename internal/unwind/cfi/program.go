package cfi

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxRemembered bounds the nesting of remembered states. Compilers use one.
const maxRemembered = 64

// Call frame instructions (DWARF 5, 6.4.2), with their operands.
const (
	// These three hold an operand in their low six bits.
	opAdvance = 0x40 // delta
	opOffset  = 0x80 // register, ULEB offset
	opRestore = 0xc0 // register

	opNop              = 0x00
	opSetLoc           = 0x01 // address
	opAdvance1         = 0x02 // 1-byte delta
	opAdvance2         = 0x03 // 2-byte delta
	opAdvance4         = 0x04 // 4-byte delta
	opOffsetExtended   = 0x05 // register, ULEB offset
	opRestoreExtended  = 0x06 // register
	opUndefined        = 0x07 // register
	opSameValue        = 0x08 // register
	opRegister         = 0x09 // register, register
	opRememberState    = 0x0a
	opRestoreState     = 0x0b
	opDefCFA           = 0x0c // register, unfactored ULEB offset
	opDefCFARegister   = 0x0d // register
	opDefCFAOffset     = 0x0e // unfactored ULEB offset
	opDefCFAExpression = 0x0f // block
	opExpression       = 0x10 // register, block
	opOffsetExtendedSF = 0x11 // register, SLEB offset
	opDefCFASF         = 0x12 // register, SLEB offset
	opDefCFAOffsetSF   = 0x13 // SLEB offset
	opValOffset        = 0x14 // register, ULEB offset
	opValOffsetSF      = 0x15 // register, SLEB offset
	opValExpression    = 0x16 // register, block
	opNegateRAStatePC  = 0x2c // arm64
	opNegateRAState    = 0x2d // arm64
	opArgsSize         = 0x2e // GNU: ULEB size
	opNegativeOffset   = 0x2f // GNU: register, ULEB offset
)

// machine runs instructions until it has the row for target.
type machine struct {
	arch    arch.Arch
	section addr.File
	cie     cie
	c       cursor.Cursor

	at, target addr.File
	arrived    bool
	row        rule.Row
	initial    [rule.Columns]rule.Location
	passed     func(row rule.Row, until addr.File) // if set, is told of each row that ends
}

func (t *Table) execute(f *fde, target addr.File, row *rule.Row, passed func(rule.Row, addr.File)) error {
	m := machine{arch: t.arch, section: t.frames.Addr, cie: f.cie, c: f.cie.program, at: f.start, target: target}
	m.row.Return, m.row.Signal = f.cie.returnColumn, f.cie.signal
	if m.run(0); m.c.Err() != nil {
		return m.c.Err()
	}
	m.initial, m.c, m.passed = m.row.Regs, f.program, passed
	m.run(0)
	m.row.NarrowRedZone(m.arch)
	if m.row.CFA.How == rule.Same && m.row.Regs[m.row.Return].How != rule.Undefined {
		m.c.Failf("no rule for the CFA")
	}
	*row = m.row
	return m.c.Err()
}

// run reports whether it stopped at the instruction that restores a remembered state.
// Recursion keeps those states off the heap.
func (m *machine) run(remembered int) (restore bool) {
	for !m.arrived && m.c.Len() > 0 {
		switch op := m.c.U8(); {
		case op == opRememberState && remembered == maxRemembered:
			m.c.Failf("more than %d remembered states", maxRemembered)
		case op == opRememberState:
			if saved := m.row; m.run(remembered + 1) {
				m.row = saved
			}
		case op == opRestoreState && remembered == 0:
			m.c.Failf("no state to restore")
		case op == opRestoreState:
			return true
		case op >= opRestore:
			m.restore(uint64(op - opRestore))
		case op >= opOffset:
			m.setOffset(uint64(op-opOffset), rule.AtCFA, int64(m.c.ULEB()))
		case op >= opAdvance:
			m.advance(uint64(op - opAdvance))
		default:
			m.extended(op)
		}
	}
	return false
}

func (m *machine) extended(op uint8) {
	c, cfa := &m.c, &m.row.CFA
	switch op {
	case opNop:
	case opSetLoc:
		m.moveTo(readPointer(c, m.cie.encoding, m.cie.word, m.section))
	case opAdvance1, opAdvance2, opAdvance4:
		m.advance(c.Uint(1 << (op - opAdvance1)))
	case opOffsetExtended:
		m.setOffset(c.ULEB(), rule.AtCFA, int64(c.ULEB()))
	case opOffsetExtendedSF:
		m.setOffset(c.ULEB(), rule.AtCFA, c.SLEB())
	case opNegativeOffset:
		m.setOffset(c.ULEB(), rule.AtCFA, -int64(c.ULEB()))
	case opValOffset:
		m.setOffset(c.ULEB(), rule.IsCFA, int64(c.ULEB()))
	case opValOffsetSF:
		m.setOffset(c.ULEB(), rule.IsCFA, c.SLEB())
	case opRestoreExtended:
		m.restore(c.ULEB())
	case opUndefined:
		m.set(c.ULEB(), rule.Location{How: rule.Undefined})
	case opSameValue:
		m.set(c.ULEB(), rule.Location{})
	case opRegister:
		m.set(c.ULEB(), rule.Location{How: rule.InRegister, Reg: m.register()})
	case opExpression:
		m.set(c.ULEB(), rule.Location{How: rule.AtExpression, Expr: c.Bytes(c.ULEB())})
	case opValExpression:
		m.set(c.ULEB(), rule.Location{How: rule.IsExpression, Expr: c.Bytes(c.ULEB())})
	case opDefCFA:
		*cfa = rule.Location{How: rule.InRegister, Reg: m.register(), Offset: m.narrow(int64(c.ULEB()))}
	case opDefCFASF:
		*cfa = rule.Location{How: rule.InRegister, Reg: m.register(), Offset: m.narrow(c.SLEB() * m.cie.dataFactor)}
	case opDefCFARegister:
		cfa.How, cfa.Reg = rule.InRegister, m.register()
	case opDefCFAOffset:
		cfa.Offset = m.narrow(int64(c.ULEB()))
	case opDefCFAOffsetSF:
		cfa.Offset = m.narrow(c.SLEB() * m.cie.dataFactor)
	case opDefCFAExpression:
		// The offset stays: hand-written code goes back to it by naming a register alone.
		cfa.How, cfa.Expr = rule.IsExpression, c.Bytes(c.ULEB())
	case opNegateRAState, opNegateRAStatePC:
		m.row.Signed = !m.row.Signed
	case opArgsSize:
		c.ULEB()
	default:
		c.Failf("call frame instruction %#x", op)
	}
}

func (m *machine) advance(delta uint64) { m.moveTo(m.at + addr.File(delta*m.cie.codeFactor)) }

func (m *machine) moveTo(a addr.File) {
	m.row.NarrowRedZone(m.arch)
	if m.passed != nil && m.c.Err() == nil {
		m.passed(m.row, a)
	}
	m.at, m.arrived = a, a > m.target
}

func (m *machine) register() arch.Reg { return arch.Reg(min(m.c.ULEB(), uint64(arch.NoReg))) }

func (m *machine) narrow(offset int64) int32 {
	if m.cie.word == 8 && offset != int64(int32(offset)) {
		m.c.Failf("frame offset %d", offset)
	}
	return int32(offset)
}

// set ignores vector and floating-point registers, which no walk needs.
func (m *machine) set(column uint64, l rule.Location) {
	if column < rule.Columns {
		m.row.Regs[column] = l
		m.row.RedZone |= 1 << column // until NarrowRedZone finds otherwise
		if l.How == rule.AtCFA {
			m.row.EverSaved |= 1 << column
		}
	}
}

func (m *machine) setOffset(column uint64, how rule.How, factored int64) {
	m.set(column, rule.Location{How: how, Offset: m.narrow(factored * m.cie.dataFactor)})
}

func (m *machine) restore(column uint64) {
	if column < rule.Columns {
		m.set(column, m.initial[column])
	}
}
