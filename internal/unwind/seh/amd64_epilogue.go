package seh

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/code"
)

// The unwind codes hold until an epilogue has freed the fixed part of the frame. From there
// on it may only pop registers and leave (Microsoft, "x64 prolog and epilog"), and is read from the code.

const (
	maxEpilogueLength = 20 // instructions
	rexW              = 8
)

// finishEpilogue runs the rest of the epilogue that a is in. It reports false, and leaves f alone, if there is none.
func (t *Table) finishEpilogue(e entry, a addr.File, f *frame) bool {
	c := cursor.New("code", t.text.BytesAt(a))
	var popped [maxEpilogueLength]uint8
	pops := popped[:0]
	for range maxEpilogueLength {
		var rex uint8
		op := c.U8()
		if op == 0xf2 || op == 0xf3 { // bnd, rep
			op = c.U8()
		}
		if op&0xf0 == 0x40 {
			rex, op = op, c.U8()
		}
		var leaves bool
		switch op {
		case 0x58, 0x59, 0x5a, 0x5b, 0x5c, 0x5d, 0x5e, 0x5f:
			pops = append(pops, op&7|rex&1<<3)
			continue
		case 0xc5:
			if c.U16() == 0x77f8 { // clang puts vzeroupper last of all
				continue
			}
		case 0xc2, 0xc3:
			leaves = true
		case 0xe9:
			distance := int32(c.U32())
			leaves = t.startsAfresh(a + addr.File(c.Pos()) + addr.File(distance))
		case 0xeb:
			distance := int8(c.U8())
			leaves = t.startsAfresh(a + addr.File(c.Pos()) + addr.File(distance))
		case 0xff:
			// A prefix that changes nothing tells a tail call from the jump of a switch.
			mode := c.U8()
			leaves = mode>>3&7 == 4 && (mode == 0x25 || rex&rexW != 0 || len(pops) > 0 || t.declaresEpilogue(e, a))
		}
		if !leaves || c.Err() != nil {
			return false
		}
		for _, reg := range pops {
			f.pop(code.AMD64Register(reg))
		}
		return true
	}
	return false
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
