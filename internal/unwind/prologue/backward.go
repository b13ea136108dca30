package prologue

import (
	"encoding/binary"
	"iter"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/unwind/code"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// Code is decoded a block at a time, from a little before it: x86 decoding falls into step within a few instructions.
	blockSize = 512
	runUp     = 96
	// maxDecoded bounds the blocks that one question decodes.
	maxDecoded = 128
	// A question scans for far jumps and calls at most maxScans times, each up to scanReach either way.
	maxScans  = 6
	scanReach = 2 << 20
)

// trail is a path to the place in question.
type trail struct {
	instruction
	next *trail // nil at that place
	// root means that no instruction is known to lead here, and called that a call does.
	root, called bool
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
				var jumps []addr.File
				if jumps, t.called = h.scan(t.at); t.called && !yield(t) {
					return
				}
				for _, a := range jumps {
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
			case falls && !in.isCall():
				extend(&sure, t, in)
			case falls && len(jumps) == 0: // or else the call may be one that never returns
				extend(&doubted, t, in)
			case !falls:
				t.root = true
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
	for padded := 0; padded < blockSize; padded++ {
		at, ok := h.previous(a)
		if !ok {
			break
		}
		in := h.read(at)
		if padded == 0 {
			first = in
		}
		switch {
		case in.padding && in.Flow == code.Next && len(h.jumps[at]) == 0:
			a = at
			continue
		case in.isCall():
			// Compilers align what follows a call that never returns, and do not otherwise pad after a call but for a loop.
			aligned := padded > 0 && first.end()%callAlignment == 0 && len(h.jumps[first.end()]) == 0 && first.end()-a > 1
			return first, !aligned && h.callee(&in).fate != neverReturns
		}
		return first, in.Flow == code.Next || in.Flow == code.Branch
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
		if in.Flow == code.Undecoded || h.isZeroFill(&in) {
			a++
			continue
		}
		if int64(a-start) >= 0 {
			h.before[in.end()] = a
			if in.Flow == code.Jump || in.Flow == code.Branch {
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

// scan searches the bytes around target for x86's jumps and calls with a 32-bit distance.
func (h *history) scan(target addr.File) (jumps []addr.File, called bool) {
	h.scans++
	// Each segment runs to its own end, so the start of target's is where the lengths stop fitting.
	rest, from := len(h.BytesAt(target)), target
	for step := addr.File(scanReach / 2); step > 0; step /= 2 {
		if len(h.BytesAt(from-step)) == rest+int(target-from+step) {
			from -= step
		}
	}
	bytes := h.BytesAt(from)
	bytes = bytes[:min(len(bytes), int(target-from)+scanReach)]
	for i := 2; i+4 <= len(bytes); i++ {
		if int32(binary.LittleEndian.Uint32(bytes[i:])) != int32(target-from)-int32(i+4) {
			continue
		}
		switch at := from + addr.File(i); {
		case bytes[i-1] == 0xe8:
			called = true
		case bytes[i-1] == 0xe9:
			jumps = append(jumps, at-1)
		case bytes[i-2] == 0x0f && bytes[i-1]&0xf0 == 0x80:
			jumps = append(jumps, at-2)
		}
	}
	return jumps, called
}

// findSetup returns the instruction that points reg at the frame, on the way to a place.
func (z *analyzer) findSetup(at rule.Place, reg arch.Reg) (addr.File, bool) {
	for t := range z.backward(at) {
		if e := t.effects[0]; t.next != nil && e.op == move && e.to == reg && e.from == z.sp {
			return t.at, true
		}
	}
	return 0, false
}
