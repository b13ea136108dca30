package labels

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// function knows how many scopes are open at each instruction that its entry leads to.
// That exposes the calls that never return, after which a compiler puts unrelated code.
type function struct {
	start  addr.File
	size   uint64 // zero if the bounds are not known; the maps are then empty
	level  map[*step]int
	shared map[*step]bool // code that serves several levels, such as one call of abort for all
	tables []*step        // its jumps to computed addresses
}

func (fn *function) holds(s *step) bool { return uint64(s.at-fn.start) < fn.size }

// allows reports whether control can really go from one instruction to the other.
func (fn *function) allows(from, to *step) bool {
	if from == nil || !from.isCall() {
		return true
	}
	before, knownBefore := fn.level[from]
	after, knownAfter := fn.level[to]
	return !fn.shared[from] && (!knownBefore || !knownAfter || before == after)
}

func (f *flow) functionOf(s *step) *function {
	start, size := f.bounds(s)
	if size == 0 {
		return &function{}
	}
	fn := f.functions[start]
	if fn == nil {
		fn = &function{start: start, size: size, level: map[*step]int{}, shared: map[*step]bool{}}
		f.functions[start] = fn
		f.assignLevels(fn)
	}
	return fn
}

func (f *flow) assignLevels(fn *function) {
	entry := f.step(fn.start, 0)
	seen, targets := map[*step]bool{}, map[addr.File]bool{}
	f.walk(entry, 0, nil, func(_, s *step, _ int) bool {
		if s.jumps() {
			targets[s.Target] = true
		}
		first := !seen[s]
		seen[s] = true
		return first
	})

	// Where a jump leads to the code after a call, the jump is the better witness.
	doubtful := func(from, to *step) bool { return from.isCall() && targets[to.at] }
	var conflicts []*step
	f.walk(entry, 0, doubtful, func(from, s *step, depth int) bool {
		level, known := fn.level[s]
		if !known {
			fn.level[s] = depth
			if s.Flow == insn.JumpIndirect && fn.holds(s) {
				fn.tables = append(fn.tables, s)
			}
		} else if level != depth && !from.isCall() {
			conflicts = append(conflicts, s)
		}
		return !known
	})
	for _, conflict := range conflicts {
		f.walk(conflict, 0, nil, func(_, s *step, _ int) bool {
			first := !fn.shared[s]
			fn.shared[s] = true
			return first && !s.isCall()
		})
	}
}
