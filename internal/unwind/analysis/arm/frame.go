package arm

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// frame is the caller's registers, in terms of those at a site.
type frame struct {
	cfa, ra value
	regs    [16]value
}

// frame returns nil unless cfa and ra make sense as a caller's.
func (m *machine) frame(cfa, ra value) *frame {
	popped := ra.kind == loaded && ra.below(cfa) && !ra.below(initial(insn.SP))
	if cfa.kind != relative || cfa.below(initial(insn.SP)) || !popped && ra != initial(insn.LR) {
		return nil
	}
	return &frame{cfa, ra, m.regs}
}

func (f *frame) describe(row *rule.Row) {
	startRow(row, f.cfa.reg, f.cfa.offset)
	for reg := range insn.PC {
		v := f.regs[reg]
		if reg == insn.LR {
			v = f.ra
		} else if preserved&(1<<reg) == 0 {
			continue
		}
		switch {
		case v == initial(reg):
			row.Regs[reg] = rule.Location{How: rule.Same}
		case v.kind == relative && v.offset == 0:
			row.Regs[reg] = rule.Location{How: rule.InRegister, Reg: v.reg}
		case v.kind == loaded && v.below(f.cfa):
			row.Regs[reg] = rule.Location{How: rule.AtCFA, Offset: v.offset - f.cfa.offset}
		}
	}
}

// startRow makes a row in which every register is lost.
func startRow(row *rule.Row, base arch.Reg, offset int32) {
	*row = rule.Row{CFA: rule.Location{How: rule.InRegister, Reg: base, Offset: offset}, Return: insn.LR}
	for reg := range insn.PC {
		if reg != insn.SP {
			row.Regs[reg].How = rule.Undefined
		}
	}
}

// describeFromEntry fills in the row for a machine that started at its function's first instruction.
func (m *machine) describeFromEntry(row *rule.Row) bool {
	for _, base := range []arch.Reg{insn.SP, 7, 11} {
		if !m.regs[base].inFrame() {
			continue
		}
		startRow(row, base, -m.regs[base].offset)
		for reg := range insn.PC {
			if preserved&(1<<reg) != 0 || reg == insn.LR {
				row.Regs[reg] = m.whereIs(reg)
			}
		}
		return row.CFA.Offset >= 0 && row.Regs[insn.LR].How != rule.Undefined
	}
	return false
}

// whereIs finds the value that reg had at the start.
func (m *machine) whereIs(reg arch.Reg) rule.Location {
	if s := m.saves[reg]; s.content == initial(reg) && s.slot.inFrame() {
		return rule.Location{How: rule.AtCFA, Offset: s.slot.offset}
	}
	if m.regs[reg] == initial(reg) {
		return rule.Location{How: rule.Same}
	}
	for other := range insn.PC {
		if m.regs[other] == initial(reg) {
			return rule.Location{How: rule.InRegister, Reg: other}
		}
	}
	return rule.Location{How: rule.Undefined}
}
