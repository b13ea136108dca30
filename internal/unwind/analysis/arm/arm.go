// Package arm works out a frame's layout from ARM and Thumb instructions.
//
// It follows the code on to a return and, where there is none, from the function's prologue to the
// place. It needs no symbols, and refuses what it cannot show. An Analyzer is safe for concurrent use.
//
// Throughout, the address of Thumb code has its lowest bit set.
package arm

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

type instruction = insn.ARMInstruction

// Analyzer reads the code of one binary.
type Analyzer struct {
	insn.ARMText
	Entry addr.File
}

// site is the instruction that a frame runs next.
type site struct {
	at     addr.File
	it     uint8
	inCall bool
}

// verdict is what the code shows of a site.
type verdict uint8

const (
	unclear   verdict = iota
	inBody            // no more than that a call follows, with the frame as it is
	suggested         // the row is filled in, but needs a table to agree
	shown             // the row is filled in
)

// Row implements rule.Source.
func (z *Analyzer) Row(at rule.Place, row *rule.Row) error {
	if s, ok := z.locate(at); !ok || z.analyze(s, row) != shown {
		return rule.ErrNotCovered
	}
	return nil
}

// Distance returns how far reg points above the stack pointer, if that is the same on every path to a place.
func (z *Analyzer) Distance(at rule.Place, reg arch.Reg) (bytes int32, fixed bool) {
	s, ok := z.locate(at)
	if !ok || reg >= insn.PC {
		return 0, false
	}
	m, _ := z.fromPrologue(s)
	if m == nil || !m.regs[reg].inFrame() || !m.regs[insn.SP].inFrame() {
		return 0, false
	}
	return m.regs[reg].offset - m.regs[insn.SP].offset, true
}

func (z *Analyzer) locate(at rule.Place) (s site, ok bool) {
	s, thumb := site{at: at.Addr, inCall: at.InCall}, at.Thumb
	if at.InCall {
		s.at++
	} else if !thumb {
		if thumb, ok = z.GuessThumb(at.Addr); !ok {
			return s, false
		}
	}
	if thumb {
		s.at |= 1
		_, s.it = z.itBlock(s.at)
	}
	return s, true
}

func (z *Analyzer) analyze(s site, row *rule.Row) verdict {
	role := z.roleInClone(s)
	if role == inNewThread {
		row.SetOutermost(arch.ARM)
		return shown
	}
	if z.dependsOnFlags(s) {
		return unclear
	}
	ahead := z.lookAhead(s)
	switch {
	case ahead.exit != nil:
		ahead.exit.describe(row)
		row.Cloned = role == inBothThreads
	case z.atEntryPoint(s):
		row.SetOutermost(arch.ARM)
	case ahead.prologue != nil:
		ahead.prologue.describe(row)
	default:
		if v := z.lookBehind(s, &ahead, row); v != unclear || !ahead.inBody {
			return v
		}
		return inBody
	}
	return shown
}

// lookBehind serves a site from which no certain return is in sight.
func (z *Analyzer) lookBehind(s site, ahead *outlook, row *rule.Row) verdict {
	m, frameless := z.fromPrologue(s)
	switch {
	case m != nil && !m.describeFromEntry(row):
		return unclear
	case m != nil && m.called && ahead.tailCall != nil && !ahead.hasGoto && m.regs[insn.LR] != initial(insn.LR):
		// Either a jump within a function, or the code is a leaf that follows a call that never returns.
		return suggested
	case m != nil:
	case !frameless || s.inCall:
		return unclear
	case ahead.tailCall != nil:
		ahead.tailCall.describe(row)
	case ahead.spins:
		row.SetEntry(arch.ARM)
	default:
		return unclear
	}
	return shown
}
