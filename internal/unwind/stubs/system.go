package stubs

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Leaf knows that on 64-bit Windows a function with no entry in .pdata leaves the stack and the link register alone.
type Leaf struct{ insn.Text }

// Row implements rule.Source.
func (l Leaf) Row(at rule.Place, row *rule.Row) error {
	if at.InCall {
		return rule.ErrNotCovered
	}
	row.SetEntry(l.Arch)
	return nil
}

// Dispatcher knows the call by which ntdll's KiUserExceptionDispatcher starts to look for a handler.
// The CONTEXT of the exception is then on its stack. On x86 no table says so, and Wine's table
// for x86-64 passes the faulting instruction off as a return address.
type Dispatcher struct{ insn.Text }

var (
	// mov %rsp,%rdx; lea 0x4f0(%rsp),%rcx; call
	amd64Dispatch = compile("48 89 e2", "48 8d 8c 24 f0 04 00 00", "e8 ?? ?? ?? ??")
	// mov 4(%esp),%ecx; mov (%esp),%ebx; push %ecx; push %ebx; call
	i386Dispatch = compile("8b 4c 24 04", "8b 1c 24", "51", "53", "e8 ?? ?? ?? ??")
)

// Row implements rule.Source.
func (d Dispatcher) Row(at rule.Place, row *rule.Row) error {
	follows := func(p *pattern) bool { return at.InCall && p.matches(d.BytesAt(at.Addr+1-addr.File(len(p.bytes)))) }
	pc := rule.PCColumn(d.Arch)
	switch {
	case d.Arch == arch.AMD64 && follows(&amd64Dispatch):
		const rax, rip = 0x78, 0xf8
		*row = rule.Row{CFA: rule.Location{How: rule.InRegister, Reg: d.Arch.SP()}, Return: pc, Signal: true}
		for i := range uint8(16) {
			row.Regs[insn.AMD64Register(i)] = rule.Location{How: rule.AtCFA, Offset: rax + 8*int32(i)}
		}
		row.Regs[pc] = rule.Location{How: rule.AtCFA, Offset: rip}
	case d.Arch == arch.I386 && follows(&i386Dispatch):
		// The pointer is the second word on the stack, whether or not the callee's arguments count as popped.
		pointer := []byte{rule.OpBreg0 + byte(d.Arch.SP()), 4, rule.OpDeref}
		*row = rule.Row{CFA: rule.Location{How: rule.IsExpression, Expr: pointer}, Return: pc, Signal: true}
		for reg, offset := range []int32{0xb0, 0xac, 0xa8, 0xa4, 0xc4, 0xb4, 0xa0, 0x9c, 0xb8} { // eax to edi, eip
			row.Regs[reg] = rule.Location{How: rule.AtCFA, Offset: offset}
		}
	default:
		return rule.ErrNotCovered
	}
	return nil
}

// frameHelpers are how __SEH_prolog4, _EH_prolog and _EH_prolog3 point ebp at a record in their caller's frame.
var frameHelpers = []pattern{compile("89 6c 24 10", "8d 6c 24 10"), compile("89 6c 24 0c", "8d 6c 24 0c"), compile("89 28", "8b e8")}

// callsFrameHelper reports whether the instruction at a has Microsoft's runtime set up the frame of a function with handlers.
func callsFrameHelper(t insn.Text, a addr.File) bool {
	const searched = 32
	in := t.FlowAt(a)
	if in.Flow != insn.Call {
		return false
	}
	helper := t.BytesAt(in.Target)
	for offset := range min(searched, len(helper)) {
		for i := range frameHelpers {
			if frameHelpers[i].matches(helper[offset:]) {
				return true
			}
		}
	}
	return false
}

// Span is a range of code.
type Span struct{ Start, End addr.File }

// ThreadStarts knows that the functions in which a system starts its threads have no caller.
type ThreadStarts struct {
	insn.Text
	// Spans reach from each one's first instruction to the next symbol, which may be far beyond its last.
	Spans []Span
}

// Row implements rule.Source.
func (t ThreadStarts) Row(at rule.Place, row *rule.Row) error {
	for _, s := range t.Spans {
		if s.Start <= at.Addr && at.Addr < s.End && t.LeadsTo(s.Start, at.Addr, true) {
			row.SetOutermost(t.Arch)
			return nil
		}
	}
	return rule.ErrNotCovered
}
