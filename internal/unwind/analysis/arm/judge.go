package arm

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Holds reports whether a table's row fits the code at a place. Where the code shows
// nothing, an exact row stands, and one that describes only a function's body needs the place to be in it.
func (z *Analyzer) Holds(at rule.Place, row *rule.Row, exact bool) bool {
	if row.Signal || row.Regs[row.Return].How == rule.Undefined {
		return true
	}
	s, ok := z.locate(at)
	if !ok {
		return exact
	}
	var own rule.Row
	switch z.analyze(s, &own) {
	case shown:
		return !own.Cloned && sameSaves(row, &own) && z.sameCFA(at, row.CFA, own.CFA)
	case suggested:
		return exact || sameSaves(row, &own) && z.sameCFA(at, row.CFA, own.CFA)
	case inBody:
		return exact || row.Regs[row.Return].How != rule.Same
	default:
		return exact && !z.dependsOnFlags(s)
	}
}

// sameSaves is content with a table that knows of a copy that the code never loads.
func sameSaves(table, own *rule.Row) bool {
	for reg := range insn.PC {
		want, column := own.Regs[reg], reg
		if reg == insn.LR {
			column = table.Return
		}
		got := table.Regs[column]
		if table.BelowSP(arch.ARM, column) {
			got = rule.Location{}
		}
		switch {
		case got.How == want.How && got.Reg == want.Reg && got.Offset == want.Offset:
		case reg == insn.LR:
			return false
		case preserved&(1<<reg) == 0, want.How == rule.Same && got.How == rule.AtCFA:
		case want.How != rule.Undefined:
			return false
		}
	}
	return true
}

func (z *Analyzer) sameCFA(at rule.Place, table, own rule.Location) bool {
	if table.How != rule.InRegister {
		return false
	}
	if table.Reg == own.Reg {
		return table.Offset == own.Offset
	}
	fromSP := func(l rule.Location) (int32, bool) {
		if l.Reg == insn.SP {
			return l.Offset, true
		}
		distance, fixed := z.Distance(at, l.Reg)
		return distance + l.Offset, fixed
	}
	a, knownA := fromSP(table)
	b, knownB := fromSP(own)
	if knownA && knownB {
		return a == b
	}
	return at.InCall && table.Reg != insn.SP // a frame pointer is set up before the first call
}
