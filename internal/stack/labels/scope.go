package labels

import (
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// scope is the code between a push mark and the pop marks that match it.
type scope struct {
	flow     *flow
	function *function
	push     *step
	// depth has what the push leads to by direct jumps, with the number of scopes from this one inwards.
	// The cases of a switch and the handlers of exceptions are not among that.
	depth    map[*step]int
	popped   map[*step]bool // what follows a pop mark, where the record is cleared
	verdicts map[place]verdict
}

// place is an instruction, or the last byte of a call.
type place struct {
	addr   addr.File
	inCall bool
}

type answer uint8

const (
	outside answer = iota
	unsure
	inside
)

// verdict says whether a place lies within a scope.
type verdict struct {
	answer  answer
	open    int  // if unsure: at least so many of the function's scopes are open there
	foreign bool // if unsure: nothing ties the place to the scope's function
}

// scopeOf returns nil if there is no push mark at a.
func (f *flow) scopeOf(a addr.File) *scope {
	if s := f.scopes[a]; s != nil {
		return s
	}
	at := a
	if f.text.Arch == arch.ARM && f.opens(a|1) == 1 {
		at |= 1
	}
	if f.opens(at) != 1 {
		return nil
	}
	s := &scope{flow: f, push: f.step(at, 0), depth: map[*step]int{}, popped: map[*step]bool{}, verdicts: map[place]verdict{}}
	s.function = f.functionOf(s.push)
	f.walk(s.push, 0, nil, func(from, to *step, depth int) bool {
		if from == nil {
			return true
		}
		if depth == 0 {
			s.markPopped(to)
		}
		if depth == 0 || to == s.push || s.depth[to] != 0 || !s.function.allows(from, to) {
			return false
		}
		s.depth[to] = depth
		return true
	})
	f.scopes[a] = s
	return s
}

func (s *scope) markPopped(from *step) {
	const reach = 8 // instructions; unoptimised code first fetches the record's address
	for range reach {
		if s.popped[from] = true; from.Flow != insn.Next || from.opens > 0 {
			return
		}
		from = s.flow.step(from.next, from.nextIT)
	}
}

func (s *scope) judge(at place) verdict {
	v, ok := s.verdicts[at]
	if !ok {
		thumbBit := s.flow.thumbBit(s.push.at)
		if !at.inCall {
			v = s.judgeStep(s.flow.step(at.addr|thumbBit, 0))
		} else if call := s.flow.callAround(at.addr, thumbBit); call != nil {
			v = s.judgeStep(call)
		} else { // a throw has replaced the return address with a handler's
			v = s.judgeStep(s.flow.step(at.addr+1|thumbBit, 0))
		}
		s.verdicts[at] = v
	}
	return v
}

func (s *scope) judgeStep(here *step) verdict {
	_, fromEntry := s.function.level[here]
	depth := s.depth[here]
	if here == s.push || s.popped[here] || s.function.shared[here] || depth == 0 && fromEntry {
		return verdict{answer: outside}
	}
	switch ahead := s.lookAhead(here); {
	case depth > 0 && ahead.returns && ahead.pops < depth:
		return verdict{answer: outside} // it only follows a call that never returns
	case depth > 0:
		return verdict{answer: inside}
	case ahead.joins != unsure:
		return verdict{answer: ahead.joins}
	case ahead.dispatches && s.function.holds(here) && s.holdsEveryTable():
		return verdict{answer: inside}
	default:
		return verdict{answer: unsure, open: ahead.pops, foreign: !ahead.rejoins && !s.function.holds(here)}
	}
}

// future is what follows an instruction.
type future struct {
	pops       int    // of scopes that were open before it
	returns    bool   // some path does
	joins      answer // for an instruction that the push does not lead to: what the code that it leads to says
	rejoins    bool   // it reaches code that the function's entry leads to
	dispatches bool   // it reaches a computed jump with no pop, as the handlers of an interpreter do
}

func (s *scope) lookAhead(here *step) future {
	ahead, own := future{joins: unsure}, s.depth[here]
	lowest := map[*step]int{} // the least depth on the way to each
	s.flow.walk(here, 0, nil, func(from, to *step, depth int) bool {
		_, seen := lowest[to]
		settled := ahead.joins != unsure || own > 0 && ahead.pops >= own
		if seen || settled || !s.function.allows(from, to) {
			return false
		}
		low := min(lowest[from], depth)
		lowest[to], ahead.pops = low, max(ahead.pops, -low)
		switch joined := s.depth[to]; {
		case to == s.push && from != nil, s.function.shared[to]:
			return false
		case own == 0 && joined > 0 && joined-depth+low > 0:
			ahead.joins = inside
		case own == 0 && joined > 0:
			ahead.joins = outside
		}
		_, fromEntry := s.function.level[to]
		ahead.rejoins = ahead.rejoins || fromEntry && s.function.holds(to)
		ahead.returns = ahead.returns || to.Flow == insn.Returns
		ahead.dispatches = ahead.dispatches || to.Flow == insn.JumpIndirect && s.function.holds(to) && low == 0
		return true
	})
	return ahead
}

func (s *scope) holdsEveryTable() bool {
	tables := s.function.tables
	return len(tables) > 0 && !slices.ContainsFunc(tables, func(jump *step) bool { return s.depth[jump] == 0 })
}

// compare orders two scopes that are both open: it is negative if s encloses other.
func (s *scope) compare(other *scope) int {
	rank := func(outer, inner *scope) int {
		v := outer.judge(place{addr: inner.push.at})
		return int(v.answer)*maxSteps + v.open
	}
	return rank(other, s) - rank(s, other)
}
