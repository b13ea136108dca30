package code

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
)

const (
	maxSearchSteps = 1 << 14
	// minCases is the length of the shortest jump table that gcc or clang makes.
	minCases = 4
)

// verdict is what a search makes of an instruction.
type verdict uint8

const (
	goOn verdict = iota
	endPath
	giveUp
	found
)

// search follows x86-64 code from start, past its calls, until judge has found
// an instruction or gives up. It returns endPath if all paths have ended before that.
func (t Text) search(start addr.File, judge func(addr.File, Instruction, form) verdict) (addr.File, verdict) {
	var seen visited
	for pending := append(make([]addr.File, 0, 32), start); len(pending) > 0; {
		a := pending[len(pending)-1]
	path:
		for pending = pending[:len(pending)-1]; seen.add(a); {
			in, f := t.outline(a)
			switch v := judge(a, in, f); {
			case v == found || v == giveUp:
				return a, v
			case seen.count > maxSearchSteps:
				return a, giveUp
			case v == endPath, in.Flow == Undecoded, in.Flow == Traps, in.Flow == Returns:
				break path
			case in.Flow == JumpIndirect:
				pending = t.appendCases(pending, a)
				break path
			case in.Flow == Jump:
				a = in.Target
			case in.Flow == Branch:
				pending = append(pending, in.Target)
				fallthrough
			default:
				a += in.Size
			}
		}
	}
	return 0, endPath
}

// keepsFP lets a search go where the frame pointer stays. A return shows that the code has no frame record to pop.
func keepsFP(in Instruction, f form) verdict {
	switch {
	case in.Flow == Returns:
		return giveUp
	case in.popsFP, f.pushes(encodedFP), f.sets(encodedFP):
		return endPath
	}
	return goOn
}

// keepsStack lets a search go where neither the stack pointer nor the frame pointer changes.
func keepsStack(in Instruction, f form) verdict {
	if f.size == 0 || f.usesStack() || f.sets(encodedFP) || in.Flow == Call || in.Flow == CallIndirect {
		return endPath
	}
	return goOn
}

// switchJump leads up to the jump of a position-independent switch:
// lea table(%rip), %a; movslq (%a,%i,4), %b; add %a, %b.
var switchJump = compile("?? 8d ?? ?? ?? ?? ??", "?? 63 ?? ??", "?? 01 ??")

// appendCases appends the first targets of the indirect jump at a, if it is a switch. The table's length is not known.
func (t Text) appendCases(targets []addr.File, a addr.File) []addr.File {
	start := a - addr.File(len(switchJump.bytes))
	b := t.BytesAt(start)
	if !switchJump.matches(b) || b[2]&0xc7 != 5 || b[2]>>3&7 != b[10]&7 {
		return targets
	}
	table := start + switchJump.starts[1] + addr.File(int32(binary.LittleEndian.Uint32(b[3:])))
	entries := t.BytesAt(table)
	for i := range min(len(entries)/4, minCases) {
		targets = append(targets, table+addr.File(int32(binary.LittleEndian.Uint32(entries[4*i:]))))
	}
	return targets
}
