package test

import (
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/test/harness"
)

func TestWallTimeInARangeIsItsLength(t *testing.T) {
	requests := harness.Program(t, "requests")
	inEachWay(t, allWays, func(t *testing.T, w way) {
		p := w.record(t, requests, "20").Profile()
		index, checked := calltree.New(p, calltree.Options{}), 0
		for thread := range p.Threads() {
			// A range cannot hold what the recording lacks, as after a loss. Other tests bound that.
			lacking := thread.End - thread.Start
			for _, weight := range thread.Samples.Weight {
				lacking -= time.Duration(weight)
			}
			check := func(from, to time.Duration) {
				from, to = min(max(from, thread.Start, 1), thread.End), max(min(to, thread.End), thread.Start, 1)
				r := index.Select(calltree.Selection{Kind: calltree.Wall, Threads: map[*profile.Thread]bool{thread: true}, From: from, To: to})
				checked++
				if short := to - from - time.Duration(r.Total); short < 0 || short > max(lacking, 0) {
					t.Errorf("thread %d has %v from %v to %v", thread.TID, time.Duration(r.Total), from, to)
				}
			}
			for _, m := range thread.Markers {
				check(m.Start, m.End)
				check(thread.Markers[0].Start, m.End)
			}
		}
		if checked == 0 {
			t.Error("the recording has no markers")
		}
	})
}
