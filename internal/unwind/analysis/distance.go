package analysis

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Distance implements Analyzer.
func (z *analyzer) Distance(at rule.Place, reg arch.Reg) (int32, bool) {
	if reg >= arch.RegCount {
		return 0, false
	}
	defer z.begin()()
	s := survey{analyzer: z, goal: at.Addr, base: reg}
	if start, size, ok := z.functionAt(at.Addr); ok {
		if s.run(start, start+addr.File(size)); s.framed {
			return s.distance, s.fixed()
		}
	}
	// There is no table, or this is the cold part of a function that starts elsewhere.
	setup, ok := z.findSetup(at, reg)
	if !ok {
		return 0, false
	}
	end := max(setup, at.Addr) + 1
	if start, size, ok := z.functionAt(setup); ok {
		end = start + addr.File(size)
	}
	s = survey{analyzer: z, goal: at.Addr, base: reg}
	s.run(setup, end)
	return s.distance, s.fixed()
}

func (z *analyzer) functionAt(a addr.File) (addr.File, uint64, bool) {
	if z.FunctionAt == nil {
		return 0, 0, false
	}
	return z.FunctionAt(a)
}

// survey runs every path through a function, to learn whether all come to the goal with the same stack pointer.
type survey struct {
	*analyzer
	goal       addr.File
	base       arch.Reg
	start, end addr.File

	visits  map[addr.File]visit
	pending []machine
	// atSwitch is the state at an indirect jump, and atCall that at the call with the least on the stack.
	atSwitch, atCall *machine
	framed           bool // some instruction has base at a known distance
	dynamic          bool // some instruction has not, though base is set

	arrivals int
	distance int32
	failed   bool
}

type visit struct {
	sp     value
	size   uint8
	varies bool
}

func (s *survey) fixed() bool { return s.arrivals == 1 && !s.failed }

func (s *survey) run(start, end addr.File) {
	s.start, s.end, s.visits = start, end, map[addr.File]visit{}
	s.explore(newMachine(s.isa, start))
	// What no branch leads to is a case of a switch, or handles an exception.
	seed := s.atSwitch
	if seed == nil && s.arrivals == 0 && !s.dynamic {
		seed = s.atCall
	}
	for a := start; seed != nil && a < end && !s.failed; {
		if v, ok := s.visits[a]; ok {
			a += addr.File(v.size)
		} else if in := s.read(a); in.Padding {
			a = in.end()
			s.failed = !s.spend()
		} else {
			m := *seed
			m.pc = a
			s.explore(m)
		}
	}
}

func (s *survey) explore(m machine) {
	for s.follow(&m); len(s.pending) > 0 && !s.failed; s.follow(&m) {
		m, s.pending = s.pending[len(s.pending)-1], s.pending[:len(s.pending)-1]
	}
}

func (s *survey) follow(m *machine) {
	for {
		v, again := s.visits[m.pc]
		if again && (v.varies || v.sp == m.regs[m.sp]) {
			return
		}
		in := s.read(m.pc)
		if !s.spend() || in.Flow == insn.Undecoded {
			s.failed = true
			return
		}
		if again {
			m.regs[m.sp] = fresh(-m.pc)
		}
		s.visits[m.pc] = visit{m.regs[m.sp], uint8(in.Size), again}
		var c callee
		if in.IsCall() {
			c = s.callee(&in)
			m.enter(&in, c)
		}
		framed := s.observe(m, &in)
		m.execute(&in)
		switch in.Flow {
		case insn.Next:
		case insn.Call, insn.CallIndirect:
			if m.resume(c); c.fate == neverReturns || s.endsFunction(&in) {
				return
			}
		case insn.Jump:
			if m.pc = in.Target; !framed && !s.holds(m.pc) {
				return // a tail call
			}
		case insn.Branch:
			if !m.finishProbes(&in) && (framed || s.holds(in.Target)) {
				s.pending = append(s.pending, *m)
				s.pending[len(s.pending)-1].pc = in.Target
			}
		default:
			return
		}
	}
}

func (s *survey) holds(a addr.File) bool { return s.start <= a && a < s.end }

func (s *survey) endsFunction(in *instruction) bool {
	if s.holds(in.at) {
		return in.end() == s.end
	}
	start, size, ok := s.functionAt(in.at)
	return ok && in.end() == start+addr.File(size)
}

// observe notes the state before an instruction, and reports whether base has been set.
func (s *survey) observe(m *machine, in *instruction) (set bool) {
	base := m.regs[s.base]
	distance, known := base.above(m.regs[m.sp])
	set = base.base == initial(m.sp).base && !base.loaded || base.base > null && !base.loaded
	s.framed, s.dynamic = s.framed || known, s.dynamic || set && !known
	if s.goal-in.at < in.Size {
		s.arrivals++
		s.distance, s.failed = distance, s.failed || !known || distance < 0
	}
	switch {
	case in.Flow == insn.JumpIndirect && set:
		if s.atSwitch == nil {
			s.atSwitch = new(*m)
		} else if s.atSwitch.regs[m.sp] != m.regs[m.sp] {
			s.failed = true
		}
	case in.IsCall() && known && m.word == 8: // i386 leaves arguments on the stack for long
		if s.atCall == nil || m.regs[m.sp].offset > s.atCall.regs[m.sp].offset {
			s.atCall = new(*m)
		}
	}
	return set
}
