// Package stubs knows by its bytes the code that has no unwind table, or a misleading one: the stubs
// of linkers, C libraries, kernels and runtimes, and functions that keep a plain frame record.
//
// Everything in it is safe for concurrent use.
package stubs

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxEntryLength bounds the instructions at an entry point.
const maxEntryLength = 64

// EntryPoint knows that the code at which the kernel starts a process has no
// caller. glibc's dynamic loader has no table that says so.
type EntryPoint struct {
	insn.Text
	Addr addr.File
}

// Row implements rule.Source.
func (e EntryPoint) Row(at rule.Place, row *rule.Row) error {
	if e.Addr == 0 || at.Addr < e.Addr {
		return rule.ErrNotCovered
	}
	// Start-up code calls something and never returns. That tells it from the
	// first function of a library, which old linkers name as its entry point.
	a, called := e.Addr, false
	for range maxEntryLength {
		in := e.FlowAt(a)
		a += in.Size
		if endsA64Start(e.Text, a) {
			in.Flow = insn.Traps
		}
		switch in.Flow {
		case insn.Call, insn.CallIndirect:
			called = true
		case insn.Jump, insn.JumpIndirect, insn.Traps:
			if !called || at.Addr >= a {
				return rule.ErrNotCovered
			}
			row.SetOutermost(e.Arch)
			return nil
		case insn.Returns, insn.Undecoded:
			return rule.ErrNotCovered
		}
	}
	return rule.ErrNotCovered
}
