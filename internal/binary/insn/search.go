package insn

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
)

const (
	maxSearchSteps = 1 << 14
	// minCases is the length of the shortest jump table that gcc or clang makes.
	minCases = 4
)

// Verdict is what a search makes of an instruction.
type Verdict uint8

// The verdicts.
const (
	GoOn Verdict = iota
	EndPath
	GiveUp
	Found
)

// Search follows x86-64 code from start, past its calls, until judge has found
// an instruction or gives up. It returns EndPath if all paths have ended before that.
func (t Text) Search(start addr.File, judge func(addr.File, Instruction, Form) Verdict) (addr.File, Verdict) {
	var seen visited
	for pending := append(make([]addr.File, 0, 32), start); len(pending) > 0; {
		a := pending[len(pending)-1]
	path:
		for pending = pending[:len(pending)-1]; seen.add(a); {
			in, f := t.Outline(a)
			switch v := judge(a, in, f); {
			case v == Found || v == GiveUp:
				return a, v
			case seen.count > maxSearchSteps:
				return a, GiveUp
			case v == EndPath, in.Flow == Undecoded, in.Flow == Traps, in.Flow == Returns:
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
	return 0, EndPath
}

// appendCases appends the first targets of the indirect jump at a, if it is a switch. The table's length is not known.
func (t Text) appendCases(targets []addr.File, a addr.File) []addr.File {
	// A position-independent one follows: lea table(%rip), %a; movslq (%a,%i,4), %b; add %a, %b.
	const lea, movslq, add = 7, 4, 3 // their sizes
	start := a - (lea + movslq + add)
	b := t.BytesAt(start)
	if len(b) < lea+movslq+add || b[1] != 0x8d || b[lea+1] != 0x63 || b[lea+movslq+1] != 0x01 || b[2]&0xc7 != 5 || b[2]>>3&7 != b[10]&7 {
		return targets
	}
	table := start + lea + addr.File(int32(binary.LittleEndian.Uint32(b[3:])))
	entries := t.BytesAt(table)
	for i := range min(len(entries)/4, minCases) {
		targets = append(targets, table+addr.File(int32(binary.LittleEndian.Uint32(entries[4*i:]))))
	}
	return targets
}
