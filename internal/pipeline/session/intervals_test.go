//go:build linux

package session

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/pipeline/record"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
)

const step = 10 * time.Millisecond

// awaitDelivery keeps a test's quick clock from outrunning the goroutine that delivers.
func awaitDelivery(s *session) {
	for v, ok := s.store.(*intervals); ok && len(v.queue) > 0; {
		time.Sleep(50 * time.Microsecond)
	}
}

func leafName(p *profile.Profile, id profile.StackID) string {
	return p.Funcs[p.Frames[p.Stacks[id].Frame].Func].Name
}

func TestIntervalsShareOutAllTime(t *testing.T) {
	const sleeper, worker, straggler = 1, 2, 3
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var pieces []*profile.Profile
		every, end := time.Duration(1+random.IntN(3))*time.Second, 20*time.Second+time.Duration(random.IntN(300))*step
		s := testSession(Options{Output: Intervals{Every: every, Deliver: func(r *record.Snapshot, _ func() bool) { pieces = append(pieces, r.Name(nil)) }}})
		reported := map[int]time.Duration{}
		report := func(now time.Duration, tid int, state profile.State) {
			s.Sample(event.Sample{Time: now, Task: event.Task{PID: tid, TID: tid}, Weight: now - reported[tid], State: state, Leaf: fmt.Sprint(tid)})
			reported[tid] = now
		}
		for tid := sleeper; tid <= straggler; tid++ {
			s.recorder.Fork(0, event.Task{}, event.Task{PID: tid, TID: tid})
		}
		for now := step; now <= end; now += step {
			if now == end || now-reported[sleeper] == time.Second || random.IntN(40) == 0 {
				report(now, sleeper, profile.Blocked)
			}
			if now == end || now%(3*step) == 0 {
				report(now, worker, profile.Running)
			}
			if now == end || random.IntN(500) == 0 { // long after its interval has gone
				report(now, straggler, profile.Blocked)
			}
			s.Lose("crumbs", 1)
			s.Advance(now)
			awaitDelivery(s)
		}
		s.finish(nil)
		s.store.flush(t.Context())

		var from time.Duration
		var lost int64
		got := map[string]time.Duration{}
		for _, p := range pieces {
			length := min(every, end-from)
			if start := p.Meta.Start.Sub(pieces[0].Meta.Start); p.Check() != nil || start != from || p.Meta.Duration != length {
				t.Fatalf("seed %d: the interval from %v starts at %v and lasts %v (%v)", seed, from, start, p.Meta.Duration, p.Check())
			}
			from, lost = from+length, lost+p.Meta.Quality.Lost["crumbs"]
			for _, process := range p.Processes {
				samples := process.Threads[0].Samples
				for i, amount := range samples.Weight {
					weight := time.Duration(amount)
					got[leafName(p, samples.Stack[i])] += weight
					if process.PID == worker && weight != 3*step && from != end || samples.Time[i] > length {
						t.Fatalf("seed %d: process %d has a sample of %v at %v", seed, process.PID, weight, samples.Time[i])
					}
				}
			}
			if got[fmt.Sprint(sleeper)] != from {
				t.Fatalf("seed %d: the sleeper has %v by %v", seed, got[fmt.Sprint(sleeper)], from)
			}
		}
		if from != end || got[fmt.Sprint(worker)] != end || got[fmt.Sprint(straggler)] != end || lost != int64(end/step) {
			t.Fatalf("seed %d: of %v, the intervals cover %v and hold %v, with %d losses", seed, end, from, got, lost)
		}
	}
}

func TestIntervalsThatFindNoRoomAreCounted(t *testing.T) {
	const samples = 6000
	for _, recovers := range []bool{true, false} {
		var delivered, missed int
		entered, stuck := make(chan struct{}, samples), make(chan struct{})
		s := testSession(Options{Output: Intervals{Every: time.Second, Missed: func(n int) { missed += n }, Deliver: func(r *record.Snapshot, _ func() bool) {
			entered <- struct{}{}
			<-stuck
			delivered += countSamples(r.Name(nil))
		}}})
		for i := 1; i <= samples; i++ {
			now := time.Duration(i) * step
			s.Sample(event.Sample{Time: now, Task: event.Task{PID: 1, TID: 1}, Weight: step, Leaf: fmt.Sprint(i)})
			if s.Advance(now); len(s.profile.Stacks) > 250 {
				t.Fatalf("%d stacks are held at %v", len(s.profile.Stacks), now)
			}
		}
		s.finish(nil)
		<-entered
		ctx, giveUp := context.WithCancel(t.Context())
		if recovers {
			close(stuck)
		} else {
			giveUp()
			defer close(stuck)
		}
		s.store.flush(ctx)
		giveUp()
		if delivered+missed != samples || missed == 0 || recovers != (delivered > 0) {
			t.Errorf("%d samples were delivered and %d missed, of %d", delivered, missed, samples)
		}
	}
}

func TestAnIntervalThatOutlastsTheEndIsCountedOnce(t *testing.T) {
	for _, claimsFirst := range []bool{true, false} {
		var delivered, missed int
		entered, flushed := make(chan struct{}), make(chan struct{})
		s := testSession(Options{Output: Intervals{Every: time.Second, Missed: func(n int) { missed += n }, Deliver: func(_ *record.Snapshot, claim func() bool) {
			if claimsFirst && claim() {
				delivered++
			}
			close(entered)
			if <-flushed; !claimsFirst && claim() {
				delivered++
			}
		}}})
		s.Sample(event.Sample{Time: step, Task: event.Task{PID: 1, TID: 1}, Weight: step, Leaf: "only"})
		s.finish(nil)
		<-entered
		ctx, giveUp := context.WithCancel(t.Context())
		giveUp()
		s.store.flush(ctx)
		close(flushed)
		if <-s.store.(*intervals).done; delivered+missed != 1 || claimsFirst != (delivered == 1) {
			t.Errorf("one sample was delivered %d times and missed %d times", delivered, missed)
		}
	}
}
