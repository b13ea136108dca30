package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/analysis/arm"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/stubs"
)

// row is firstRow, but for code that leaves by a jump to another frame: a throw, longjmp, or a switch of
// coroutines. Its table describes the frame that it is going to, or one that it has already overwritten.
func (m *Module) row(at rule.Place, row *rule.Row, allRegisters bool) (Method, bool) {
	method, ok := m.firstRow(at, row, allRegisters)
	if frames, isARM := m.frames.(*arm.Analyzer); isARM {
		switch {
		case (!ok || row.Regs[row.Return].How == rule.Same) && frames.HasJumped(at): // a function that has saved the link register may use it for anything
			*row = rule.Row{}
			return Jump, true
		case ok && frames.Raises(at):
			return Raiser, true
		}
		return method, ok
	}
	general := method == EHFrame || method == DebugFrame || method == CodeAnalysis
	if m.noCode || m.frames == nil || ok && (!general || row.Signal || row.Regs[row.Return].How == rule.Undefined) {
		return method, ok
	}
	jumps, readable := m.jumpsAway(at, row, ok)
	switch {
	case !jumps:
		return method, ok
	case readable && m.frames.Row(at, row) == nil:
		return CodeAnalysis, true
	}
	*row = rule.Row{}
	return Jump, true
}

// jumpsAway reports whether a place is in such a jump and, if so, whether the code can still tell a caller.
func (m *Module) jumpsAway(at rule.Place, row *rule.Row, hasRow bool) (jumps, readable bool) {
	if hasRow && stubs.PassesException(m.text.Arch, row) {
		start, size, _ := m.FunctionAt(at.Addr)
		return stubs.InstallsHandler(m.text, stubs.Span{Start: start, End: start + addr.File(size)}, at.Addr), false
	}
	if at.InCall {
		return false, false
	}
	if load, ok := stubs.SwitchBehind(m.text, at.Addr); ok && m.leavesFrame(load) {
		return true, stubs.SwapsStacks(m.text, load)
	}
	if load, ok := stubs.SwitchAhead(m.text, at.Addr); ok && m.leavesFrame(load) {
		return true, true
	}
	return hasRow && describesTarget(m.text.Arch, row), true
}

// leavesFrame tells the load of another frame's stack pointer from one that frees what alloca took, or undoes
// an alignment. A function that does those keeps track of its frame by some other register.
func (m *Module) leavesFrame(load addr.File) bool {
	var row rule.Row
	if _, ok := m.firstRow(rule.Place{Addr: load}, &row, true); !ok {
		return true
	}
	return row.CFA.How == rule.InRegister && row.CFA.Reg == m.text.Arch.SP() || describesTarget(m.text.Arch, &row)
}

// describesTarget knows the rows of longjmp and setcontext, which find the registers in their argument.
func describesTarget(a arch.Arch, row *rule.Row) bool {
	if row.CFA.How != rule.InRegister || row.CFA.Reg == a.SP() || row.CFA.Reg == a.FP() {
		return false
	}
	return row.Regs[a.SP()].How != rule.Same || a == arch.ARM64 && row.CFA.Reg == 0
}

// raiserIsIntact reports whether the registers that an ARM thread saved to raise an exception are still its own.
func (w *Walker) raiserIsIntact(s *state) bool {
	sp, _ := w.mem.word(s.sp+arm.RaiserSP, w.wordSize)
	lr, _ := w.mem.word(s.sp+arm.RaiserLR, w.wordSize)
	pc, ok := w.mem.word(s.sp+arm.RaiserPC, w.wordSize)
	return !ok || sp == s.sp+arm.RaiserFrame && lr == pc
}
