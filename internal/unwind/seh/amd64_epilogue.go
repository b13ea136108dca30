package seh

import (
	"bytes"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// The unwind codes hold until an epilogue has freed the fixed part of the frame. From there
// on it may only pop registers and leave (Microsoft, "x64 prolog and epilog"), and is read from the code.

const maxEpilogueLength = 20 // instructions

// vzeroupper is what clang puts last of all.
var vzeroupper = []byte{0xc5, 0xf8, 0x77}

// finishEpilogue runs the rest of the epilogue that a is in. It reports false, and leaves f alone, if there is none.
func (t *Table) finishEpilogue(e entry, a addr.File, f *frame) bool {
	var popped [maxEpilogueLength]arch.Reg
	pops, sp := popped[:0], arch.AMD64.SP()
	for at, n := a, 0; n < maxEpilogueLength; n++ {
		in, text := t.text.Semantics(at), t.text.BytesAt(at)
		at += in.Size
		switch load := in.Effects[1]; {
		case load.Op == insn.OpLoad && load.To != sp && in.Effects[0] == insn.Effect{Op: insn.OpMove, To: sp, From: sp, N: 8}:
			pops = append(pops, load.To)
		case bytes.HasPrefix(text, vzeroupper):
		case in.Flow == insn.Returns, in.Flow == insn.Jump && t.startsAfresh(in.Target),
			in.Flow == insn.JumpIndirect && (in.Leaves || marksTailCall(text) || len(pops) > 0 || t.declaresEpilogue(e, a)):
			for _, reg := range pops {
				f.pop(reg)
			}
			return true
		default:
			return false
		}
	}
	return false
}

// marksTailCall reports whether an indirect jump has the needless REX.W prefix that tells it from a switch's.
func marksTailCall(jump []byte) bool {
	const bnd, rexW = 0xf2, 0x48
	return bytes.TrimPrefix(jump, []byte{bnd})[0]&^7 == rexW
}

// startsAfresh tells the target of a tail call from another part of the same function, which goes on with its frame.
func (t *Table) startsAfresh(target addr.File) bool {
	e, _, ok := t.find(target)
	if !ok {
		return len(t.text.BytesAt(target)) > 0
	}
	var f frame
	f.reset(t.text.Arch)
	entered := f.sp
	return t.undoAMD64(e, uint32(target-e.start.File(t.base)), &f) == nil && f.sp == entered && f.saved == 0
}

// declaresEpilogue reads the codes of version 2, which count from the function's end.
func (t *Table) declaresEpilogue(e entry, a addr.File) bool {
	info, err := t.readInfo(e)
	if err != nil || info.version != 2 {
		return false
	}
	left := uint32(e.start.File(t.base)-a) + e.size
	c := info.codes
	first := info.next(&c)
	size, atEnd := first.end, first.info&1 != 0
	if first.op != epilogue {
		return false
	}
	for c.Len() > 0 {
		if next := info.next(&c); next.op == epilogue && (next.end|uint32(next.info)<<8)-left < size {
			return true
		}
	}
	return atEnd && left <= size
}
