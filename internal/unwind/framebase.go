package unwind

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// cachedBase is how far a frame's base register is above its stack pointer, if that is fixed.
type cachedBase struct {
	distance int32
	fixed    bool
	reg      arch.Reg
}

// applyFromSP applies a row whose base register was neither captured nor saved by
// a callee, as when /proc describes a blocked thread. The function's code gives its value.
func (w *Walker) applyFromSP(row *rule.Row, c *completeState, f *Frame) error {
	reg := w.arch.FP()
	if row.CFA.How == rule.InRegister {
		reg = row.CFA.Reg
	}
	o := w.origin(f.Region, position{c.regs.PC, c.inCall})
	if _, known := c.regs.Get(reg); known || o.module == nil || o.module.frames == nil {
		return rule.ErrRegister
	}
	base := w.base(o, reg)
	if !base.fixed {
		return rule.ErrRegister
	}
	c.regs.Set(reg, uint64(f.SP)+uint64(base.distance))
	if err := row.Apply(w.arch, &c.regs, &w.mem); err != nil {
		return err
	}
	ra := c.regs.PC & w.codeMask
	caller := w.site(position{ra, true})
	if caller == nil || caller.method != SignalContext && !w.canReturn(f, caller.region, ra) {
		return rule.ErrRegister
	}
	return nil
}

func (w *Walker) base(o origin, reg arch.Reg) cachedBase {
	base, ok := w.bases[o.key()]
	if !ok || base.reg != reg {
		base.reg = reg
		base.distance, base.fixed = o.module.frames.Distance(o.place, reg)
		if w.bases == nil || len(w.bases) == maxRules {
			w.bases = map[ruleKey]cachedBase{}
		}
		w.bases[o.key()] = base
	}
	return base
}
