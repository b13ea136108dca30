package code

import (
	"bytes"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// maxEpilogueTail bounds the instructions between the popping of a frame record and the return.
	maxEpilogueTail = 16
	// maxPrologues is how many are tried for one place. V8 makes a frame anew on each slow path.
	maxPrologues = 8
	// functionAlignment is the least that optimised code has.
	functionAlignment = 16
)

var (
	makesRecord = []byte{0x55, 0x48, 0x89, 0xe5} // push %rbp; mov %rsp, %rbp
	reloadsFP   = []byte{0x48, 0x8b, 0x6d, 0x00} // mov (%rbp), %rbp, as V8 does before a tail call
)

// FrameRecords gives the rows of x86-64 functions that keep a frame pointer, without the
// other registers. It only follows the flow of control, and examines no callee.
type FrameRecords struct{ Text }

// Row implements rule.Source.
func (r FrameRecords) Row(at rule.Place, row *rule.Row) error {
	switch {
	case r.Arch != arch.AMD64 || r.System == Windows:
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
	return end == found
}

// precedesFrame reports whether start leads to its function's prologue with the stack as it is. Where gcc knows
// that a path is never taken, that may run into the next function, so no other path may show signs of a frame.
func (r FrameRecords) precedesFrame(start addr.File) bool {
	var prologue addr.File
	_, end := r.search(start, func(a addr.File, in Instruction, f form) verdict {
		switch {
		case f.pushes(encodedFP) && (a == start || a%functionAlignment != 0):
			prologue = a
		case f.size == 0, in.Flow == Call, in.Flow == CallIndirect, f.shrinksStack():
			return giveUp
		}
		return keepsStack(in, f)
	})
	return end != giveUp && prologue != 0 && r.startsFrame(prologue)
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
	for tries := 0; ok && ahead != giveUp && tries < maxPrologues; tries++ {
		if _, end := r.search(body, func(a addr.File, in Instruction, f form) verdict {
			switch {
			case a == epilogue && ahead == found, at.Addr-a < in.Size:
				return found
			case ahead != found && r.mayEndFunction(a, in):
				return endPath
			}
			return keepsFP(in, f)
		}); end == found {
			if ahead != found {
				_, ahead = r.epilogueFrom(body) // which may show that more than the return address lies under the record
			}
			return ahead != giveUp
		}
		body, ok = r.bodyBefore(body - 1)
	}
	return false
}

// mayEndFunction reports whether the instruction at a is a call with padding or an aligned address after it.
func (r FrameRecords) mayEndFunction(a addr.File, in Instruction) bool {
	if in.Flow != Call && in.Flow != CallIndirect {
		return false
	}
	_, next := r.outline(a + in.Size)
	return (a+in.Size)%functionAlignment == 0 || next.size == 0 || next.opcode == 0x90 || next.opcode == 0x0f1f
}

// bodyBefore returns the end of the last prologue before a.
func (r FrameRecords) bodyBefore(a addr.File) (addr.File, bool) {
	// Most are near, and the segment may start within reach.
	for reach := addr.File(16); reach <= 2*maxFunctionSize; reach *= 2 {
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
// It returns endPath if the code surely has no way out, since every path ends in a trap or a loop.
func (r FrameRecords) epilogueFrom(start addr.File) (addr.File, verdict) {
	strays := false
	epilogue, end := r.search(start, func(a addr.File, in Instruction, f form) verdict {
		if in.popsFP || f.sets(encodedFP) && bytes.HasPrefix(r.BytesAt(a), reloadsFP) {
			return found
		}
		v := keepsFP(in, f)
		strays = strays || v == endPath || in.Flow == JumpIndirect || in.Flow == Undecoded
		return v
	})
	if end == found && !r.returnsAfter(epilogue) || end == endPath && strays {
		return 0, giveUp
	}
	return epilogue, end
}

// returnsAfter reports whether the return address is next on the stack once the instruction at a has restored
// the frame pointer. It is not if the function has pushed other registers first, or has realigned its stack.
func (r FrameRecords) returnsAfter(a addr.File) bool {
	in, _ := r.outline(a)
	if !in.popsFP {
		return true // only a frame record holds what the register points at
	}
	for range maxEpilogueTail {
		a += in.Size
		var f form
		switch in, f = r.outline(a); {
		case in.Flow == Returns, in.Flow == Jump, in.Flow == JumpIndirect:
			return true
		case f.usesStack():
			// V8 takes the return address off into rcx or r8 to r11, to drop the arguments under it.
			return f.pops(1) || f.opcode&^3 == 0x58 && f.rex&1 != 0
		case in.Flow != Next && in.Flow != Branch:
			return false
		}
	}
	return false
}
