package rule

import "github.com/skink-profiler/skink/internal/base/arch"

// Kind says how a Rule finds the CFA.
type Kind uint8

// The kinds of Rule.
const (
	Unknown Kind = iota
	FromSP
	FromFP
	Outermost
	Interpret // only the Row can say
)

// Rule is a Row cut down to the stack pointer, the frame pointer and the
// return address. It holds no pointers, so it compares with == and is cheap to cache.
type Rule struct {
	CFAOffset int32 // bytes from the register that Kind names to the CFA
	RASlot    int16 // bytes from the CFA to the saved return address; 0: in the link register
	FPSlot    int16 // bytes from the CFA to the saved frame pointer; 0: unchanged
	Kind      Kind
}

// Rule boils the row down.
func (r *Row) Rule(a arch.Arch) Rule {
	if r.Regs[r.Return].How == Undefined {
		return Rule{Kind: Outermost}
	}
	if r.CFA.How == Same {
		return Rule{}
	}
	short := Rule{Kind: FromSP, CFAOffset: r.CFA.Offset}
	if r.CFA.Reg == a.FP() {
		short.Kind = FromFP
	}
	var raFits, fpFits bool
	short.RASlot, raFits = r.slot(a, r.Return)
	short.FPSlot, fpFits = r.slot(a, a.FP())
	switch {
	case r.Signal, r.Cloned, !raFits, !fpFits,
		r.CFA.How != InRegister, r.CFA.Reg != a.SP() && r.CFA.Reg != a.FP(),
		r.Regs[a.SP()].How != Same,
		short.RASlot == 0 && r.Return != a.LR():
		return Rule{Kind: Interpret}
	}
	return short
}

// slot returns where reg is saved, or zero if it is live.
func (r *Row) slot(a arch.Arch, reg arch.Reg) (offset int16, fits bool) {
	l := r.Regs[reg]
	switch {
	case l.How != AtCFA:
		return 0, l.How == Same
	case r.BelowSP(a, reg):
		return 0, r.RedZone&(1<<reg) == 0
	}
	return int16(l.Offset), l.Offset != 0 && l.Offset == int32(int16(l.Offset))
}

// BelowSP reports whether the row alone shows that reg's slot lies below the stack pointer.
func (r *Row) BelowSP(a arch.Arch, reg arch.Reg) bool {
	l := &r.Regs[reg]
	return l.How == AtCFA && r.CFA.How == InRegister && r.CFA.Reg == a.SP() && int64(r.CFA.Offset)+int64(l.Offset) < 0
}
