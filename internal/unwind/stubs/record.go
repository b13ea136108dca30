package stubs

import (
	"bytes"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// maxEpilogueTail bounds the instructions between the popping of a frame record and the return.
	maxEpilogueTail = 16
	// maxPrologues is how many are tried for one place. V8 makes a frame anew on each slow path.
	maxPrologues = 8
	// functionAlignment is the least that optimised code has.
	functionAlignment = 16

	rexW, callRelative = 0x48, 0xe8
)

var (
	makesRecord = []byte{0x55, 0x48, 0x89, 0xe5} // push %rbp; mov %rsp, %rbp
	reloadsFP   = []byte{0x48, 0x8b, 0x6d, 0x00} // mov (%rbp), %rbp, as V8 does before a tail call
	// The two encodings of mov %esp, %ebp. A prefix makes it mov %rsp, %rbp.
	setsFP         = compile("89 e5")
	setsFPReversed = compile("8b ec")
)

// FrameRecords gives the rows of x86-64 functions that keep a frame pointer, without the
// other registers. It only follows the flow of control, and examines no callee.
type FrameRecords struct{ insn.Text }

// Row implements rule.Source.
func (r FrameRecords) Row(at rule.Place, row *rule.Row) error {
	switch {
	case r.Arch != arch.AMD64 || r.System == arch.Windows:
		return rule.ErrNotCovered
	case !at.InCall && r.startsFrame(at.Addr-1):
		row.SetEntry(r.Arch)
		row.CFA.Offset += 8
	case r.inFrame(at):
		row.SetFramePointer(r.Arch)
	case !at.InCall && r.precedesFrame(at.Addr):
		row.SetEntry(r.Arch)
	default:
		return rule.ErrNotCovered
	}
	row.ForgetOthers(r.Arch)
	return nil
}

// startsFrame reports whether the code at a makes a frame record right under its return address.
func (r FrameRecords) startsFrame(a addr.File) bool {
	if !bytes.HasPrefix(r.BytesAt(a), makesRecord) {
		return false
	}
	_, end := r.epilogueFrom(a + addr.File(len(makesRecord)))
	return end == insn.Found
}

// precedesFrame reports whether start leads to its function's prologue with the stack as it is. Where gcc knows
// that a path is never taken, that may run into the next function, so no other path may show signs of a frame.
func (r FrameRecords) precedesFrame(start addr.File) bool {
	var prologue addr.File
	_, end := r.Search(start, func(a addr.File, in insn.Instruction, f insn.Form) insn.Verdict {
		switch {
		case f.Pushes(insn.EncodedFP) && (a == start || a%functionAlignment != 0):
			prologue = a
		case f.Size == 0, in.IsCall(), f.ShrinksStack():
			return insn.GiveUp
		}
		return keepsStack(in, f)
	})
	return end != insn.GiveUp && prologue != 0 && r.startsFrame(prologue)
}

// inFrame reports whether a place leads on to an epilogue, and a prologue before it leads to the place or to
// that same epilogue, with no change of the frame pointer. A path that runs on from a call that never
// returns comes to another function's epilogue, or to none. With no way out, it must surely not be such a path.
func (r FrameRecords) inFrame(at rule.Place) bool {
	from := at.Addr
	if at.InCall {
		from++
	}
	body, ok := r.bodyBefore(at.Addr)
	if !ok {
		return false
	}
	epilogue, ahead := r.epilogueFrom(from)
	for tries := 0; ok && ahead != insn.GiveUp && tries < maxPrologues; tries++ {
		if _, end := r.Search(body, func(a addr.File, in insn.Instruction, f insn.Form) insn.Verdict {
			switch {
			case a == epilogue && ahead == insn.Found, at.Addr-a < in.Size:
				return insn.Found
			case ahead != insn.Found && r.mayEndFunction(a, in):
				return insn.EndPath
			}
			return keepsFP(in, f)
		}); end == insn.Found {
			if ahead != insn.Found {
				_, ahead = r.epilogueFrom(body) // which may show that more than the return address lies under the record
			}
			return ahead != insn.GiveUp
		}
		body, ok = r.bodyBefore(body - 1)
	}
	return false
}

// mayEndFunction reports whether the instruction at a is a call with padding or an aligned address after it.
func (r FrameRecords) mayEndFunction(a addr.File, in insn.Instruction) bool {
	if !in.IsCall() {
		return false
	}
	_, next := r.Outline(a + in.Size)
	return (a+in.Size)%functionAlignment == 0 || next.Size == 0 || next.Opcode == 0x90 || next.Opcode == 0x0f1f
}

// bodyBefore returns the end of the last prologue before a.
func (r FrameRecords) bodyBefore(a addr.File) (addr.File, bool) {
	// Most are near, and the segment may start within reach.
	for reach := addr.File(16); reach <= 2*insn.MaxFunctionSize; reach *= 2 {
		text := r.BytesAt(a - reach)
		if len(text) < int(reach) {
			break
		}
		if i := bytes.LastIndex(text[:reach], makesRecord); i >= 0 {
			return a - reach + addr.File(i+len(makesRecord)), true
		}
	}
	return 0, false
}

// epilogueFrom finds an instruction that restores the caller's frame pointer on the way out.
// It returns EndPath if the code surely has no way out, since every path ends in a trap or a loop.
func (r FrameRecords) epilogueFrom(start addr.File) (addr.File, insn.Verdict) {
	strays := false
	epilogue, end := r.Search(start, func(a addr.File, in insn.Instruction, f insn.Form) insn.Verdict {
		if in.PopsFP || f.Sets(insn.EncodedFP) && bytes.HasPrefix(r.BytesAt(a), reloadsFP) {
			return insn.Found
		}
		v := keepsFP(in, f)
		strays = strays || v == insn.EndPath || in.Flow == insn.JumpIndirect || in.Flow == insn.Undecoded
		return v
	})
	if end == insn.Found && !r.returnsAfter(epilogue) || end == insn.EndPath && strays {
		return 0, insn.GiveUp
	}
	return epilogue, end
}

// returnsAfter reports whether the return address is next on the stack once the instruction at a has restored
// the frame pointer. It is not if the function has pushed other registers first, or has realigned its stack.
func (r FrameRecords) returnsAfter(a addr.File) bool {
	in, _ := r.Outline(a)
	if !in.PopsFP {
		return true // only a frame record holds what the register points at
	}
	for range maxEpilogueTail {
		a += in.Size
		var f insn.Form
		switch in, f = r.Outline(a); {
		case in.Flow == insn.Returns, in.Flow == insn.Jump, in.Flow == insn.JumpIndirect:
			return true
		case f.UsesStack():
			// V8 takes the return address off into rcx or r8 to r11, to drop the arguments under it.
			return f.Pops(1) || f.Opcode&^3 == 0x58 && f.REX&1 != 0
		case in.Flow != insn.Next && in.Flow != insn.Branch:
			return false
		}
	}
	return false
}

// MayHaveFrameRecord reports whether the code that leads to a place sets up a
// frame pointer. If it does not, the register is a caller's, or holds data.
// Only x86 code is examined. On arm64 analysis finds every frame whose set-up can be seen.
func MayHaveFrameRecord(t insn.Text, at rule.Place) bool {
	switch {
	case t.System == arch.Windows && t.Arch == arch.AMD64:
		return false // rbp may point anywhere in a frame
	case t.System != arch.Linux && len(t.BytesAt(at.Addr)) == 0:
		return true // by Apple's rule, and as the custom of Windows
	case t.Arch.Narrow() != arch.I386:
		return t.Arch != arch.ARM64
	}
	for a := at.Addr - 1; at.Addr-a <= insn.MaxFunctionSize; a-- {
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
		if setsFP.matches(bytes) || setsFPReversed.matches(bytes) || t.System == arch.Windows && bytes[0] == callRelative && callsFrameHelper(t, a) {
			return t.LeadsTo(a, at.Addr, true)
		}
	}
	return false
}

// keepsFP lets a search go where the frame pointer stays. A return shows that the code has no frame record to pop.
func keepsFP(in insn.Instruction, f insn.Form) insn.Verdict {
	switch {
	case in.Flow == insn.Returns:
		return insn.GiveUp
	case in.PopsFP, f.Pushes(insn.EncodedFP), f.Sets(insn.EncodedFP):
		return insn.EndPath
	}
	return insn.GoOn
}

// keepsStack lets a search go where neither the stack pointer nor the frame pointer changes.
func keepsStack(in insn.Instruction, f insn.Form) insn.Verdict {
	if f.Size == 0 || f.UsesStack() || f.Sets(insn.EncodedFP) || in.IsCall() {
		return insn.EndPath
	}
	return insn.GoOn
}
