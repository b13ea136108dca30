package analysis

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// waiting is a path that has come to a call.
type waiting struct {
	machine
	call instruction
}

// exitSearch looks for a way out of a function. The path with the fewest doubts goes first:
// one with no call, then one whose callees are seen to return, then the rest.
type exitSearch struct {
	*analyzer
	seen           map[addr.File]bool
	accept         func(*machine, *instruction) bool
	ready          []machine
	calls, doubted []waiting
	complete       bool
}

// toExit follows the code to a return or a tail call that accept takes. If it finds none, it says whether
// it has seen all that the code can do. It skips what is in seen, which may be nil, and adds to it.
func (z *analyzer) toExit(start machine, seen map[addr.File]bool, accept func(*machine, *instruction) bool) (found, complete bool) {
	if seen == nil {
		seen = map[addr.File]bool{}
	}
	s := exitSearch{analyzer: z, seen: seen, accept: accept, ready: []machine{start}, complete: true}
	for {
		switch {
		case len(s.ready) > 0:
			m := s.ready[len(s.ready)-1]
			s.ready = s.ready[:len(s.ready)-1]
			if s.follow(&m) {
				return true, false
			}
		case len(s.calls) > 0:
			w := &s.calls[0]
			s.calls = s.calls[1:]
			switch c := z.callee(&w.call); {
			case c.fate == neverReturns:
			case c.fate == opaque || z.read(w.pc).Padding:
				s.doubted = append(s.doubted, *w)
			default:
				s.cross(w)
			}
		case len(s.doubted) > 0:
			s.cross(&s.doubted[0])
			s.doubted = s.doubted[1:]
		default:
			return false, s.complete
		}
	}
}

func (s *exitSearch) cross(w *waiting) {
	c := s.callee(&w.call)
	if !c.leaf && s.startsFunction(w.pc) {
		return
	}
	w.enter(&w.call, c)
	w.resume(c)
	s.ready = append(s.ready, w.machine)
}

// follow runs a path until it ends, or has to wait.
func (s *exitSearch) follow(m *machine) bool {
	for !s.seen[m.pc] {
		if !s.spend() {
			s.complete, s.ready, s.calls, s.doubted = false, nil, nil, nil
			return false
		}
		s.seen[m.pc] = true
		in := s.read(m.pc)
		m.execute(&in)
		switch in.Flow {
		case insn.Next:
		case insn.Jump:
			m.pc = in.Target
		case insn.Branch:
			if !m.finishProbes(&in) && !s.seen[in.Target] {
				s.ready = append(s.ready, *m)
				s.ready[len(s.ready)-1].pc = in.Target
			}
		case insn.Call, insn.CallIndirect:
			s.calls = append(s.calls, waiting{*m, in})
			return false
		case insn.Traps:
			return false
		default:
			s.complete = false
			return (in.Flow == insn.Returns || in.Leaves) && m.fitsCalls(m.regs[m.sp]) && s.accept(m, &in)
		}
	}
	return false
}
