package analysis

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// describe turns a frame into a row.
func (z *analyzer) describe(f *frame, row *rule.Row) bool {
	if f.outermost {
		row.SetOutermost(z.Arch)
		return true
	}
	cfa := f.top.plus(z.returnSize())
	base, ok := cfa.base.register()
	if !ok || z.linked && base == z.sp && !cfa.loaded && cfa.offset < 0 {
		return false
	}
	row.SetEntry(z.Arch)
	row.ForgetOthers(z.Arch)
	row.CFA = rule.Location{How: rule.InRegister, Reg: base, Offset: cfa.offset}
	if cfa.loaded {
		row.CFA = rule.Location{How: rule.IsExpression, Expr: rule.AppendPlus(append(sum(base, cfa.slot), rule.OpDeref), cfa.offset)}
	}
	if z.linked {
		f.regs[a64LR] = f.ra
		if f.ra.base == unknown || f.ra.offset != 0 || f.ra.loaded && f.ra.base == initial(z.sp).base && f.ra.slot < 0 {
			return false
		}
	} else if reg, ok := f.ra.base.register(); ok && f.ra == initial(reg) { // as in vfork
		row.Regs[row.Return] = rule.Location{How: rule.InRegister, Reg: reg}
	} else if base == z.sp && !cfa.loaded && cfa.offset < z.word {
		return false
	}
	for reg := range arch.Reg(arch.RegCount) {
		if z.preserves(reg) {
			row.Regs[reg] = location(f.regs[reg], reg, cfa)
			if row.Regs[reg].How == rule.AtCFA {
				row.RedZone |= 1 << reg // wherever the slot is, the register no longer stands in for it
			}
		}
	}
	return true
}

func location(v value, reg arch.Reg, cfa value) rule.Location {
	base, ok := v.base.register()
	switch {
	case v == initial(reg):
		return rule.Location{How: rule.Same}
	case !ok, v.loaded && v.offset != 0:
		return rule.Location{How: rule.Undefined}
	case !v.loaded:
		return rule.Location{How: rule.InRegister, Reg: base, Offset: v.offset}
	case v.base == cfa.base && !cfa.loaded:
		return rule.Location{How: rule.AtCFA, Offset: v.slot - cfa.offset}
	}
	return rule.Location{How: rule.AtExpression, Expr: sum(base, v.slot)}
}

func sum(reg arch.Reg, n int32) []byte { return rule.AppendPlus(rule.RegisterExpr(reg), n) }
