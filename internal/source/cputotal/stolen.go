package cputotal

import (
	"sync"
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	// Time is taken back from the samples of this many readings.
	stolenReach = 3
	// A process is taken to lose at most this many times the share that the whole machine loses.
	stolenSpread = 2
)

// surplus finds the time by which a process's samples outweigh what the kernel charged.
//
// Timers and switches go by the wall clock, which runs on while a hypervisor has the CPU.
// The kernel does not charge that time, and tells only its total for the machine.
type surplus struct {
	// unread is the part of the reported times that the last reading cannot include.
	unread            times
	sampled, returned times

	heirs []int // the descendants that have ended lately
	older int   // how many of those had at the comparison before
}

// inherit takes over a child that has ended.
func (s *surplus) inherit(child *account, unread bool) {
	s.heirs = append(append(s.heirs, child.surplus.heirs...), child.pid)
	s.sampled.children += child.surplus.sampled.sum()
	s.returned.children += child.surplus.returned.sum()
	if unread {
		s.unread.children += child.reported.sum()
	}
}

// returnStolen takes back the surplus of each process, as far as the machine's stolen time explains it.
func (t *Totals) returnStolen(now time.Duration) {
	since := max(now-stolenReach*readingPeriod, t.rebasedAt)
	share := sync.OnceValue(func() float64 {
		load := t.kernel.load()
		stolen := load.stolen - t.firstLoad.stolen
		return float64(stolen) / float64(max(stolen+load.busy-t.firstLoad.busy, 1))
	})
	takeBack := func(pids []int, excess, sampled, returned time.Duration) time.Duration {
		// Most of it is a surplus only if nobody waits for the children, and so nobody is charged.
		if excess < leastMissing || excess > sampled/2 {
			return 0
		}
		if excess = min(excess, time.Duration(stolenSpread*share()*float64(sampled))-returned); excess <= 0 {
			return 0
		}
		return t.next.Stolen(pids, since, excess)
	}
	for _, a := range t.accounts {
		s := &a.surplus
		var back times
		if a.final { // rusage is exact, and does not tell the two apart
			back.own = takeBack(append(s.heirs, a.pid), a.reported.sum()-a.charged.sum(), s.sampled.sum(), s.returned.sum())
		} else if !a.ended {
			stale := event.CPUTimeLag * time.Duration(min(len(a.threads), t.kernel.cpus()))
			back.own = takeBack([]int{a.pid}, a.reported.own-s.unread.own-a.charged.own-stale, s.sampled.own, s.returned.own)
			back.children = takeBack(s.heirs, a.reported.children-s.unread.children-a.charged.roundedUp().children, s.sampled.children, s.returned.children)
		}
		a.reported.own, s.returned.own = a.reported.own-back.own, s.returned.own+back.own
		a.reported.children, s.returned.children = a.reported.children-back.children, s.returned.children+back.children
		s.heirs = s.heirs[s.older:]
		s.unread, s.older = times{}, len(s.heirs)
	}
}
