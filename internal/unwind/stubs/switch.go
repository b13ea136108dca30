package stubs

import (
	"encoding/binary"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

const (
	// maxSwitchRun bounds the instructions between a place and a load of the stack pointer.
	maxSwitchRun = 128
	// maxSwitchTail bounds the bytes from such a load to its jump. The longest is that of swapcontext with a shadow stack.
	maxSwitchTail = 384
	// switchRunUp is how far before an instruction decoding starts. On x86 it falls into step within a few instructions.
	switchRunUp = 64
)

// SwitchAhead returns the load of the stack pointer to which the code at a leads in a straight line.
func SwitchAhead(t insn.Text, a addr.File) (addr.File, bool) {
	for range maxSwitchRun {
		if loadsSP(t.Arch, t.BytesAt(a)) {
			return a, true
		}
		in := t.FlowAt(a)
		if in.Flow != insn.Next {
			break
		}
		a += in.Size
	}
	return 0, false
}

// SwitchBehind returns the nearest load of the stack pointer that leads to a with no call.
func SwitchBehind(t insn.Text, a addr.File) (addr.File, bool) {
	start := a - min(a, maxSwitchTail)
	code := t.BytesAt(start)
	for uint64(len(code)) <= uint64(a-start) && start < a { // a is near the start of its segment
		start += (a - start + 1) / 2
		code = t.BytesAt(start)
	}
	for i := int(a-start) - 1; i >= 0; i-- {
		if load := start + addr.File(i); loadsSP(t.Arch, code[i:]) && reaches(t, load, a, false) && instructionsBefore(t, load) != nil {
			return load, true
		}
	}
	return 0, false
}

// SwapsStacks reports whether the load of the stack pointer at a comes just after that was put away.
// The other stack then waits in the same code, as between coroutines.
func SwapsStacks(t insn.Text, a addr.File) bool {
	const near = 4
	before, sp := instructionsBefore(t, a), t.Arch.SP()
	return slices.ContainsFunc(before[max(0, len(before)-near):], func(at addr.File) bool {
		e := t.Semantics(at).Effects[0]
		return e.From == sp && e.To != sp && (e.Op == insn.OpStore || e.Op == insn.OpMove && e.N == 0)
	})
}

// loadsSP reports whether code starts with a move to the stack pointer that goes by neither that nor the frame pointer.
func loadsSP(a arch.Arch, code []byte) bool {
	const rexW, rexR, rexB, sp, fp, direct, noIndex = 0x48, 4, 1, 4, 5, 3, 0x24
	if len(code) < 4 {
		return false
	}
	var rex byte
	switch a {
	case arch.ARM64:
		w := binary.LittleEndian.Uint32(code)
		return w&0xfffffc1f == 0x9100001f && w>>5&31 < 29
	case arch.AMD64:
		if rex, code = code[0], code[1:]; rex&0xf8 != rexW {
			return false
		}
	}
	mod, reg, rm := code[1]>>6, code[1]>>3&7|rex&rexR<<1, code[1]&7|rex&rexB<<3
	switch code[0] {
	case 0x89:
		return mod == direct && rm == sp && reg != sp && reg != fp
	case 0x8b:
		return reg == sp && (rm != fp || mod == 0) && (rm != sp || mod != direct && code[2] != noIndex)
	}
	return false
}

// instructionsBefore returns the starts of the last instructions before a. It returns nil if a is inside one.
func instructionsBefore(t insn.Text, a addr.File) []addr.File {
	starts, at := []addr.File{}, a-min(a, switchRunUp)
	if t.Arch == arch.ARM64 {
		at &^= 3
	}
	for ; at < a; at += max(t.FlowAt(at).Size, 1) {
		starts = append(starts, at)
	}
	if at != a {
		return nil
	}
	return starts
}

// reaches reports whether a short path leads from start to the instruction that holds goal.
func reaches(t insn.Text, start, goal addr.File, overCalls bool) bool {
	seen := make([]addr.File, 0, maxSwitchRun)
	for pending := []addr.File{start}; len(pending) > 0 && len(seen) < maxSwitchRun; {
		a := pending[0]
		if pending = pending[1:]; slices.Contains(seen, a) {
			continue
		}
		seen = append(seen, a)
		in := t.FlowAt(a)
		if goal-a < in.Size {
			return true
		}
		if in.Flow == insn.Jump || in.Flow == insn.Branch {
			pending = append(pending, in.Target)
		}
		if in.Flow == insn.Next || in.Flow == insn.Branch || overCalls && in.IsCall() {
			pending = append(pending, a+in.Size)
		}
	}
	return false
}
