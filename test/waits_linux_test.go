package test

import (
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/test/harness"
)

// The program itself fails if a call does, or returns early or late.
func TestWaitsComeOutUnderTheirCallers(t *testing.T) {
	for name, tc := range map[string]struct {
		flags []string
		idle  string
	}{
		"optimised":          {nil, "0"},
		"frame pointers":     {[]string{"-O0", "-fno-omit-frame-pointer"}, "0"},
		"among idle threads": {nil, "1000"},
	} {
		t.Run(name, func(t *testing.T) {
			waiter := harness.Program(t, "waiter", tc.flags...)
			inEachWayAlone(t, allWays, func(t *testing.T, w way) {
				r := w.record(t, waiter, "long", tc.idle)
				wall, blocked, cpu := r.Stacks("--time", "wall"), r.Stacks("--time", "blocked"), r.Stacks()
				for _, wait := range []string{"on_lock", "on_pipe", "on_write", "on_sleep", "on_epoll"} {
					pattern, want := "start_thread;repeat;"+wait, ownFigure(t, r, wait)
					// On a busy machine, a wait's ends are blurred by the time spent waiting for a CPU.
					blur := 100 * float64(ownFigure(t, r, wait+"_all_queued")) / float64(want)
					wantWithin(t, 5+min(blur, 20), wait, blocked.With(pattern).Total(), want, wall)
					if got, queued := wall.With(pattern).With(event.Runnable).Total(), ownFigure(t, r, wait+"_queued"); got > queued+want/20 {
						t.Errorf("%s waits %d ms for a CPU, truly %d\n%s", wait, got, queued, wall)
					}
				}
				if tc.idle == "0" && cpu.Total() > 200 {
					t.Errorf("a program that works for 50 ms has %d ms of CPU time\n%s", cpu.Total(), cpu)
				}
			})
		})
	}
}

func TestShortWaitsAddUp(t *testing.T) {
	waiter := harness.Program(t, "waiter")
	inEachWayAlone(t, allWays, func(t *testing.T, w way) {
		r := w.record(t, waiter, "short")
		wall, cpu := r.Stacks("--time", "wall"), r.Stacks()
		wantWithin(t, 10, "time off the CPU", wall.Total()-cpu.Total(), ownFigure(t, r, "waited"), wall)
		blocked := r.Stacks("--time", "blocked")
		blocked.With(event.ShortWaits).With("main").WantNone("waits that were missed have a stack")
		if !w.denyPerf {
			blocked.WantAtLeast("main", 70)
			often, seldom := blocked.With("often").Total(), blocked.With("seldom").Total()
			if seldom == 0 || often < seldom {
				t.Errorf("waits that are three to one come out as %d and %d\n%s", often, seldom, blocked)
			}
		}
	})
}

func TestWaitingForACPUIsNotBlockedTime(t *testing.T) {
	t.Parallel()
	waiter := harness.Program(t, "waiter")
	inEachWay(t, allWays, func(t *testing.T, w way) {
		r := w.record(t, waiter, "queue")
		wall, blocked := r.Stacks("--time", "wall"), r.Stacks("--time", "blocked")
		wantWithin(t, 15, "time in the queue", wall.With(event.Runnable).Total(), ownFigure(t, r, "queued"), wall)
		blocked.WantAtLeast("main", 95) // it waits for the two
		wantWithin(t, 15, "CPU time", r.Stacks().Total(), 800, wall)
	})
}

func TestNoWaitsLeavesOnlyCPUTime(t *testing.T) {
	waiter := harness.Program(t, "waiter")
	inEachWay(t, allWays, func(t *testing.T, w way) {
		r := w.record(t, "--no-waits", waiter, "queue")
		r.Stacks().WantTime("contend", 800)
		for thread := range r.Profile().Threads() {
			if slices.ContainsFunc(thread.Samples.State, func(s profile.State) bool { return s != profile.Running }) {
				t.Errorf("thread %d has waits", thread.TID)
			}
		}
		harness.New(t, "report", "--time", "wall", r.Path).Exits(1, "only CPU time", "--no-waits")
	})
}
