package firefox

import (
	"fmt"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

// unmeasured is the CPU delta of a sample that has none.
const unmeasured time.Duration = -1

// cpuUnits are those that are time. Windows counts cycles of no fixed length.
var cpuUnits = map[string]time.Duration{"ns": time.Nanosecond, "\u00b5s": time.Microsecond}

func (r *reader) cpuDelta(v value) time.Duration {
	if !v.present() {
		return unmeasured
	}
	return max(v.multiple(newUnit(max(r.cpuUnit, 1))), 0)
}

// splitByCPU weighs samples that were taken by the clock, whether the thread ran or not, as Firefox's are.
// Each stands for the time since the one before: running for as long as its CPU delta says, blocked for the rest.
func (r *reader) splitByCPU(s *profile.Samples, cpu, pauseEnds []time.Duration) {
	var split profile.Samples
	interval := r.p.Meta.Interval
	for i, at := range s.Time {
		span, used := interval, cpu[i]
		if i > 0 {
			from := s.Time[i-1]
			for ; len(pauseEnds) > 0 && pauseEnds[0] <= at; pauseEnds = pauseEnds[1:] {
				from = max(from, pauseEnds[0])
			}
			span = max(at-from, 0)
		}
		switch {
		case used == unmeasured && i > 0:
			span = min(span, interval) // a longer gap is where Firefox changes samplers, and takes none
			used, r.unmeasured = span, r.unmeasured+span
		case i == 0, r.cpuUnit == 0 && used > 0: // the first has nothing to be a difference from
			used = span
		}
		used = min(used, span+interval) // the two clocks are not read at the same instant
		if used < span {
			split.Append(at-used, s.Stack[i], profile.Amount(span-used), profile.Blocked)
		}
		if used > 0 {
			split.Append(at, s.Stack[i], profile.Amount(used), profile.Running)
		}
	}
	*s = split
}

func (r *reader) noteUnmeasured() {
	if notes := &r.p.Meta.Quality.Notes; r.unmeasured > 0 {
		*notes = append(*notes, fmt.Sprintf("Firefox did not measure CPU use for %v of the threads' time, which counts as running. "+
			"It measures with its feature \"cpu\", and not at the start of a process.", r.unmeasured.Round(time.Millisecond)))
	}
}

// inferStates takes a sample that used no CPU time as blocked, and reports whether any used some.
func inferStates(cpu []time.Duration, states []profile.State) (sawCPUTime bool) {
	for row, delta := range cpu {
		if delta == 0 && row > 0 { // the first row has nothing to be a difference from
			states[row] = profile.Blocked
		}
		sawCPUTime = sawCPUTime || delta > 0
	}
	return sawCPUTime
}

// foreignStates works out what another writer's thread was doing, and reports whether it knows.
func (r *reader) foreignStates(t table, s *profile.Samples) bool {
	cpu := make([]time.Duration, t.rows)
	for i := range cpu {
		cpu[i] = unmeasured
	}
	if deltas := t.get("threadCPUDelta"); deltas.present() {
		deltas.cells(t.rows, "a number", func(row int, text []byte) int {
			end := value{deltas.d, deltas.path, text}.end(0)
			cpu[row] = r.cpuDelta(value{deltas.d, deltas.path, text[:end]})
			return end
		})
	}
	if r.byClock && !t.get("weight").present() && r.err == nil {
		r.splitByCPU(s, cpu, nil)
		return true
	}
	return inferStates(cpu, s.State)
}
