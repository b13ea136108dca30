// Package code reads machine code where no unwind table helps.
//
// It recognises the stubs that linkers, C libraries and kernels leave without tables, and checks
// return addresses against the calls before them. Everything in it is safe for concurrent use.
package code

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// maxReach bounds the instructions read to see where a call leads.
	maxReach = 1024
	// maxFunctionSize bounds the search backwards for a prologue.
	maxFunctionSize = 32 << 10
	// maxEntryLength bounds the instructions at an entry point.
	maxEntryLength = 64
)

// Text is a binary's machine code.
type Text struct {
	Arch   arch.Arch
	System System
	// BytesAt returns what is loaded at an address, up to the end of its segment.
	BytesAt func(addr.File) []byte
}

// Flow is where control goes from an instruction.
type Flow uint8

// The kinds of Flow.
const (
	Undecoded Flow = iota
	Next
	Call
	CallIndirect
	Branch // to its target, or on
	Jump
	JumpIndirect
	Returns
	Traps
)

// Instruction is what all architectures' instructions have in common.
type Instruction struct {
	Flow   Flow
	Size   addr.File
	Target addr.File // of a call, a branch or a jump
	popsFP bool
}

func (t Text) decode(a addr.File) Instruction {
	switch t.Arch {
	case arch.AMD64:
		in, _ := t.outline(a)
		return in
	case arch.I386:
		in, _ := t.DecodeX86(a)
		return in
	case arch.ARM64:
		in, _ := t.DecodeARM64(a)
		return in
	default:
		return Instruction{}
	}
}

// CallReaches reports whether a call ends at from, and can lead to callee with
// no further call. A callee of zero stands for code in another module.
func (t Text) CallReaches(from rule.Place, callee addr.File) bool {
	if t.Arch == arch.ARM {
		return t.armCallReaches(from, callee)
	}
	sizes := []addr.File{4}
	if t.Arch.LR() == arch.NoReg {
		sizes = []addr.File{5, 2, 3, 4, 6, 7}
	}
	for _, size := range sizes {
		in := t.decode(from.Addr + 1 - size)
		if in.Size == size && (in.Flow == CallIndirect || in.Flow == Call && t.leadsTo(in.Target, callee, false)) {
			return true
		}
	}
	return false
}

// MayHaveFrameRecord reports whether the code that leads to a place sets up a
// frame pointer. If it does not, the register is a caller's, or holds data.
// Only x86 code is examined. On arm64 analysis finds every frame whose set-up can be seen.
func (t Text) MayHaveFrameRecord(at rule.Place) bool {
	switch {
	case t.System == Windows && t.Arch == arch.AMD64:
		return false // rbp may point anywhere in a frame
	case t.System != Linux && len(t.BytesAt(at.Addr)) == 0:
		return true // by Apple's rule, and as the custom of Windows
	case t.Arch.Narrow() != arch.I386:
		return t.Arch != arch.ARM64
	}
	for a := at.Addr - 1; at.Addr-a <= maxFunctionSize; a-- {
		bytes := t.BytesAt(a)
		if len(bytes) == 0 {
			break
		}
		if t.Arch == arch.AMD64 {
			if bytes[0] != rexW {
				continue
			}
			bytes = bytes[1:]
		}
		if setsFP.matches(bytes) || setsFPReversed.matches(bytes) || t.System == Windows && bytes[0] == callRelative && t.callsFrameHelper(a) {
			return t.leadsTo(a, at.Addr, true)
		}
	}
	return false
}

// leadsTo follows jumps, and so tail calls, and is false only when it has seen all that start
// leads to. If it is to stay inFrame, it is true only when it has seen the way.
func (t Text) leadsTo(start, goal addr.File, inFrame bool) bool {
	if len(t.BytesAt(start)) == 0 {
		return false
	}
	var seen visited
	for pending := append(make([]addr.File, 0, 32), start); len(pending) > 0; {
		a := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !seen.add(a) {
			continue
		}
		in := t.decode(a)
		lost := in.Flow == JumpIndirect || in.Flow == Undecoded
		if goal-a < in.Size || !inFrame && (lost || seen.count == maxReach) {
			return true
		}
		if inFrame && (lost || in.popsFP || seen.count > maxFunctionSize) {
			continue
		}
		if in.Flow == Branch || in.Flow == Jump {
			pending = append(pending, in.Target)
		}
		if in.Flow != Jump && in.Flow != Returns && in.Flow != Traps {
			pending = append(pending, a+in.Size)
		}
	}
	return false
}

// EntryPoint knows that the code at which the kernel starts a process has no
// caller. glibc's dynamic loader has no table that says so.
type EntryPoint struct {
	Text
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
		in := e.decode(a)
		a += in.Size
		if e.endsA64Start(a) {
			in.Flow = Traps
		}
		switch in.Flow {
		case Call, CallIndirect:
			called = true
		case Jump, JumpIndirect, Traps:
			if !called || at.Addr >= a {
				return rule.ErrNotCovered
			}
			row.SetOutermost(e.Arch)
			return nil
		case Returns, Undecoded:
			return rule.ErrNotCovered
		}
	}
	return rule.ErrNotCovered
}
