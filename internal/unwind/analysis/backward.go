package analysis

import (
	"iter"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// Code is decoded a block at a time, from a little before it: x86 decoding falls into step within a few instructions.
	blockSize = 512
	runUp     = 96
	// maxDecoded bounds the blocks that one question decodes.
	maxDecoded = 128
	// A question scans for far jumps and calls at most this often.
	maxScans = 8
)

// trail is a path to the place in question.
type trail struct {
	instruction
	next  *trail // nil at that place
	entry bool   // it is the first instruction of a function
}

// history finds the instructions that lead to others.
type history struct {
	*analyzer
	blocks map[addr.File]bool
	before map[addr.File]addr.File   // the instruction that ends at an address
	jumps  map[addr.File][]addr.File // by target
	scans  int
}

// backward yields the instructions from which a place can be reached, those that lead there most surely first.
func (z *analyzer) backward(at rule.Place) iter.Seq[*trail] {
	return func(yield func(*trail) bool) {
		h := history{analyzer: z, blocks: map[addr.File]bool{}, before: map[addr.File]addr.File{}, jumps: map[addr.File][]addr.File{}}
		goal := &trail{instruction: z.read(at.Addr)}
		if at.InCall {
			goal.instruction = z.callEndingAt(at.Addr + 1)
			if a, ok := h.previous(at.Addr + 1); ok {
				goal.instruction = z.read(a)
			}
		}
		seen := map[addr.File]bool{goal.at: true}
		sure, doubted, roots := []*trail{goal}, []*trail(nil), []*trail(nil)
		extend := func(queue *[]*trail, t *trail, in instruction) {
			if !seen[in.at] {
				seen[in.at] = true
				*queue = append(*queue, &trail{instruction: in, next: t})
			}
		}
		for z.spend() {
			var t *trail
			switch {
			case len(sure) > 0:
				t, sure = sure[0], sure[1:]
			case len(doubted) > 0:
				t, doubted = doubted[0], doubted[1:]
			case len(roots) > 0 && h.scans < maxScans:
				t, roots = roots[0], roots[1:]
				// Only the start of a function makes a frame record, which spares the scan.
				if t.entry = len(h.jumps[t.at]) == 0 && z.makesRecord(t.at); t.entry && !yield(t) {
					return
				}
				h.scans++
				far := z.referencesTo(t.at)
				t.entry = far.called || len(far.jumps)+len(h.jumps[t.at]) == 0 && z.startsFunction(t.at)
				if t.entry && !yield(t) {
					return
				}
				for _, a := range far.jumps {
					extend(&sure, t, z.read(a))
				}
				continue
			default:
				return
			}
			in, falls := h.fallsInto(t.at)
			jumps := h.jumps[t.at]
			for _, a := range jumps {
				extend(&sure, t, z.read(a))
			}
			switch {
			case falls && !in.IsCall():
				extend(&sure, t, in)
			case falls && len(jumps) == 0: // or else the call may be one that never returns
				extend(&doubted, t, in)
			case falls || len(jumps) > 0 && !z.startsFunction(t.at):
			case z.startsFunction(t.at):
				roots = slices.Insert(roots, 0, t)
			default:
				roots = append(roots, t)
			}
			if !yield(t) {
				return
			}
		}
	}
}

// fallsInto returns the instruction before a, if control can pass from it to a.
func (h *history) fallsInto(a addr.File) (instruction, bool) {
	var first instruction
	for padded := range blockSize {
		at, ok := h.previous(a)
		if !ok {
			break
		}
		in := h.read(at)
		if padded == 0 {
			first = in
		}
		switch {
		case in.Padding && in.Flow == insn.Next && len(h.jumps[at]) == 0:
			a = at
			continue
		case in.IsCall():
			// Compilers align what follows a call that never returns, and do not otherwise pad after a call but for a loop.
			aligned := padded > 0 && first.end()%callAlignment == 0 && len(h.jumps[first.end()]) == 0 && first.end()-a > 1
			c := h.callee(&in)
			return first, c.leaf || !aligned && c.fate != neverReturns && !h.startsFunction(first.end())
		}
		return first, in.Flow == insn.Next || in.Flow == insn.Branch
	}
	return first, false
}

// previous also decodes far enough around a to know the short jumps to it.
func (h *history) previous(a addr.File) (addr.File, bool) {
	for i := range addr.File(3) {
		h.decodeBlock(a&^(blockSize-1) + (i-1)*blockSize)
	}
	at, ok := h.before[a]
	return at, ok
}

func (h *history) decodeBlock(start addr.File) {
	if h.blocks[start] || len(h.blocks) == maxDecoded {
		return
	}
	h.blocks[start] = true
	for a := start - runUp; int64(a-start) < blockSize; {
		in := h.read(a)
		if in.Flow == insn.Undecoded || !h.linked && h.isZeroFill(&in) {
			a++
			continue
		}
		if int64(a-start) >= 0 {
			h.before[in.end()] = a
			if in.Flow == insn.Jump || in.Flow == insn.Branch {
				h.jumps[in.Target] = append(h.jumps[in.Target], a)
			}
		}
		a = in.end()
	}
}

// isZeroFill knows the gaps between sections, which would put decoding out of step.
func (h *history) isZeroFill(in *instruction) bool {
	bytes := h.BytesAt(in.at)
	return bytes[0] == 0 && (len(bytes) < 2 || bytes[1] == 0 || in.at%callAlignment == callAlignment-1 && h.before[in.at] == 0)
}

// findSetup returns the instruction that points reg at the frame, on the way to a place.
func (z *analyzer) findSetup(at rule.Place, reg arch.Reg) (addr.File, bool) {
	for t := range z.backward(at) {
		if t.next != nil && (t.Copies(z.sp, reg) || z.linked && t.Effects[0] == insn.Effect{Op: insn.OpMove, To: reg, From: z.sp, N: t.Effects[0].N}) {
			return t.at, true
		}
	}
	return 0, false
}
