// Package golang unwinds Go code by its pcln table, and follows the runtime's
// switches between a goroutine's stack and its thread's.
//
// It owns what skink knows of the runtime's assembly routines and of its g and m.
package golang

import (
	"slices"
	"strings"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/gopcln"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Code is the Go code of one binary. As a rule.Table it covers all of it, so Switches and Wrappers come first.
type Code struct {
	Arch    arch.Arch
	Table   *gopcln.Table
	BytesAt func(addr.File) []byte

	workerOnce    sync.Once
	workerCallers []addr.File
}

// Row implements rule.Source.
func (c *Code) Row(at rule.Place, row *rule.Row) error {
	f, ok := c.Table.FuncAt(at.Addr)
	if !ok {
		return rule.ErrNotCovered
	}
	offset, _ := f.SPOffset(at.Addr)
	name := ""
	if !f.IsWrapper() { // the wrappers between Go's two ABIs have the names of what they wrap
		name = f.Name()
	}
	switch {
	case f.IsOutermost() && name != "runtime.sigtramp":
		row.SetOutermost(c.Arch)
	case offset == -8 && c.Arch == arch.AMD64 && name == "syscall.rawVforkSyscall":
		c.setFrame(row, offset)
		row.Regs[row.Return] = rule.Location{How: rule.InRegister, Reg: 12} // out of the child's way
	case offset < 0:
		*row = rule.Row{}
	case name == "crosscall2":
		c.setCrosscall(row, offset, at.InCall)
	case name == "runtime.asyncPreempt", name == "runtime.sigpanic", name == "runtime.sigpanic0", name == "runtime.debugCallV2":
		c.setInjected(row, offset)
	default:
		c.setFrame(row, offset)
		if offset > 0 && c.Arch != arch.AMD64 && strings.HasPrefix(name, "_rt0_") { // C calls it
			row.Regs[c.Arch.FP()] = rule.Location{How: rule.Undefined}
		}
	}
	return nil
}

func saved(offset int32) rule.Location { return rule.Location{How: rule.AtCFA, Offset: offset} }

// setFrame describes an ordinary frame. Only on x86-64 does it recover the frame
// pointer. Elsewhere no Go caller needs it, and C's is saved on the way into Go.
func (c *Code) setFrame(row *rule.Row, offset int32) {
	row.SetEntry(c.Arch)
	row.CFA.Offset += offset
	if offset <= 0 {
		return
	}
	row.ForgetOthers(c.Arch)
	switch c.Arch {
	case arch.AMD64:
		row.Regs[c.Arch.FP()] = saved(-16)
	case arch.ARM64, arch.ARM:
		row.Regs[row.Return] = saved(-offset)
	}
}

// setInjected describes a call that a signal handler has made up (sigctxt.pushCall).
// Where there is a link register, the handler pushed it first.
func (c *Code) setInjected(row *rule.Row, offset int32) {
	c.setFrame(row, offset)
	row.Signal = true
	lr := c.Arch.LR()
	if lr == arch.NoReg {
		return
	}
	pushed := int32(4)
	if c.Arch == arch.ARM64 {
		pushed = 16
	}
	row.CFA.Offset += pushed
	row.Return, row.Regs[lr] = rule.PCColumn(c.Arch), saved(-pushed)
	row.Regs[row.Return] = saved(-row.CFA.Offset)
	if offset == 0 {
		row.Regs[row.Return] = rule.Location{How: rule.InRegister, Reg: lr}
	}
}

// setCrosscall describes the way from C into Go, which saves C's registers by hand.
func (c *Code) setCrosscall(row *rule.Row, offset int32, inCall bool) {
	c.setFrame(row, offset)
	switch {
	case c.Arch == arch.AMD64:
	case !inCall && c.Arch == arch.I386:
		row.Regs[c.Arch.FP()] = rule.Location{How: rule.Undefined}
	case !inCall:
		*row = rule.Row{}
	case c.Arch == arch.I386:
		for i, reg := range []arch.Reg{5, 3, 6, 7} {
			row.Regs[reg] = saved(int32(-8 - 4*i))
		}
	case c.Arch == arch.ARM64:
		row.Regs[c.Arch.FP()], row.Regs[row.Return] = saved(-16), saved(-8)
	case c.Arch == arch.ARM: // the table misses its MOVM
		const size = 4 + 12*4 + 9*8
		row.CFA.Offset, row.Regs[row.Return] = size, saved(-size)
		for reg := range int32(8) {
			row.Regs[4+reg] = saved(16 + 4*reg - size)
		}
	}
}

// FunctionAt implements rule.Table.
func (c *Code) FunctionAt(a addr.File) (start addr.File, size uint64, ok bool) {
	f, ok := c.Table.FuncAt(a)
	if !ok {
		return 0, 0, false
	}
	return f.Entry, f.Size(), true
}

// Coverage implements rule.Table.
func (c *Code) Coverage() (rule.Coverage, error) {
	coverage := rule.Coverage{Entries: c.Table.Len(), HasSearchTable: true}
	for i := range c.Table.Len() {
		f, ok := c.Table.Func(i)
		if !ok {
			return coverage, rule.ErrMalformed
		}
		coverage.CoveredBytes += f.Size()
	}
	return coverage, nil
}

// Switches covers the functions that set the stack pointer. Its rows lead nowhere: Thread.Leave does.
type Switches struct{ Code *Code }

// Row implements rule.Source.
func (s Switches) Row(at rule.Place, row *rule.Row) error {
	if f, ok := s.Code.Table.FuncAt(at.Addr); !ok || !f.WritesSP() || f.IsOutermost() {
		return rule.ErrNotCovered
	}
	*row = rule.Row{}
	return nil
}

// Wrappers covers the frames that the runtime's tracebacks leave out: wrappers that have called what they wrap.
type Wrappers struct{ Code *Code }

// Row implements rule.Source.
func (w Wrappers) Row(at rule.Place, row *rule.Row) error {
	f, ok := w.Code.Table.FuncAt(at.Addr)
	if !ok || !at.InCall || !f.IsWrapper() || slices.ContainsFunc(f.Frames(at.Addr), func(f gopcln.Frame) bool { return !f.Wrapper }) {
		return rule.ErrNotCovered
	}
	if callee := w.Code.calledBefore(at.Addr + 1); callee == "runtime.gopanic" || callee == "runtime.panicwrap" {
		return rule.ErrNotCovered
	}
	return w.Code.Row(at, row)
}
