package insn

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Evidence is in bits: how much likelier a word is in ARM code than in Thumb code.
const (
	certain = 16
	likely  = 3
	// These bound the code that is weighed.
	maxWords, maxBytesBehind = 32, 32
)

// byCondition is the evidence in a word's top four bits. Most ARM instructions have the condition "always".
var byCondition = [16]int{-1, -1, -2, -2, -4, -2, -5, -4, -1, -2, -1, -2, -1, -3, 3, -1}

// GuessThumb tells the instruction set at an address that came without it, as perf's do.
func (t *ARMText) GuessThumb(a addr.File) (thumb, known bool) {
	if a&2 != 0 {
		return true, true
	}
	score := t.weighAhead(a)
	for back := addr.File(4); back <= maxBytesBehind && abs(score) < 4*likely; back += 4 {
		// What lies behind may be another function, or data, so it counts for less.
		evidence, in := t.weigh(a - back)
		if !in.PushesLR() {
			evidence = max(min(evidence, 2), -2)
		}
		score += evidence
	}
	if abs(score) < certain && t.IsThumb != nil {
		if thumb, known = t.IsThumb(a); known {
			return thumb, true
		}
	}
	return score < 0, abs(score) >= likely
}

func abs(n int) int { return max(n, -n) }

// weighAhead follows the code as if it were ARM.
func (t *ARMText) weighAhead(a addr.File) (score int) {
	for n, last := 0, uint8(Always); n < maxWords && abs(score) < certain; n++ {
		evidence, in := t.weigh(a)
		if in.Cond|1 == last|1 && evidence < 0 && evidence >= -2 {
			evidence = 0 // conditional instructions come in runs
		}
		last = in.Cond
		if score < 0 && (in.PushesLR() || in.Cond == Equal && t.IsLiteral(a|1)) {
			return score // Thumb code has ended, and ARM code may follow it
		}
		score, a = score+evidence, in.End()
		switch {
		case in.IsCall() && score > 0 && t.IsData(a), score < -2*likely && t.IsLiteral(a|1):
			return score
		case in.Cond != Always, in.Flow == Next, in.IsCall():
		case in.Flow == Jump && in.Target != in.At:
			a = in.Target
		default:
			return score
		}
	}
	return score
}

// isThumbFrameOp recognises "bx lr", "pop {…, pc}", and the first halves of push.w and pop.w.
func isThumbFrameOp(halfword uint32) bool {
	return halfword == 0x4770 || halfword>>8 == 0xbd || halfword == 0xe92d || halfword == 0xe8bd
}

func (t *ARMText) weigh(a addr.File) (evidence int, in ARMInstruction) {
	c := cursor.New("code", t.BytesAt(a))
	word := c.U32()
	in = t.DecodeARM(a, 0)
	switch relative := in.Flow == Call || in.Flow == Jump; {
	case word == 0xe7fd4778, word == 0x46c04778: // bx pc
		return -2 * certain, ARMInstruction{}
	case in.Flow == Undecoded, relative && len(t.BytesAt(in.Target)) == 0:
		return -certain, in
	case in.Op == Load && in.Step != 0 && in.List&(1<<in.Rn) != 0: // Thumb's "add sp; pop.w"
		return -certain, in
	case word&0xef000000 == 0xef000000 && word&0xf000 == 0xf000, word&0xfc000000 == 0xec000000 && word>>24 != 0xef && (word&0x0a00 != 0x0a00 || word&0xf800 == 0xf000):
		return -certain, in // for a coprocessor that no program has; Thumb's vpop, and the end of its blx
	case word>>28 != Always && (isThumbFrameOp(word&0xffff) || isThumbFrameOp(word>>16)) && in.Flow != Jump && in.Flow != Call,
		word&0xfc00f800 == 0xfc00f000: // bl
		return -certain, in
	case word&0x0e400000 == 0x08400000: // an ldm or stm for kernels only; Thumb's ldrd and strd
		return -2 * likely, in
	case word>>24 == 0xe6 && word&0x10 == 0, word&0xfd200000 == 0xe4200000: // rare ways to index; Thumb's b
		return -likely, in
	case word&0x0fffffd0 == 0x012fff10, word&0xfffff000 == 0xe5bcf000, // bx, blx; the end of a PLT entry
		word == 0xe08cf00f, word == 0xe08ff00c, word == 0xe51ff004: // of a veneer
		return certain, in
	case word>>28 == Always && (in.Flow == Returns || in.PushesLR()):
		return 2 * likely, in
	case in.Flow == JumpIndirect && in.Op == Other, in.Flow == Traps && word>>28 != Always:
		return -2 * likely, in
	case relative && in.Target-a+1<<16 < 1<<17, word&0xff70f000 == 0xf550f000: // a short branch; pld
		return 2 * likely, in
	case word>>24 == 0xf2, word>>24 == 0xf3, word>>24 == 0xf4, word>>24 == 0xf5: // NEON
		return 0, in
	}
	return byCondition[word>>28], in
}
