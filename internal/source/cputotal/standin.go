package cputotal

import (
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
)

// shortTasks lets the short threads and children that a source did sample stand for those that it missed.
type shortTasks struct {
	// Since the last comparison. Both include the children that have ended, and neither what StandIn added.
	sampled, offered time.Duration

	reserved time.Duration // missing time that is left to the next samples
	rate     float64       // what they get of it, for each unit of their own weight
}

// StandIn returns the missing time for which the sample of a short task stands too. The source adds that to its weight.
func (t *Totals) StandIn(task event.Task, weight time.Duration) time.Duration {
	a := t.accounts[task.PID]
	if a == nil {
		return 0
	}
	a.short.offered += weight
	payer := a
	if task.TID == task.PID { // the time of a process that was missed turns up in an ancestor's total
		for payer = a.heir(); payer != nil && payer.short.reserved == 0; {
			payer = payer.heir()
		}
		if payer == nil {
			return 0
		}
	}
	more := min(time.Duration(payer.short.rate*float64(weight)), payer.short.reserved)
	payer.short.reserved -= more
	a.short.sampled -= more
	return more
}

// reserve returns the part of the missing time that is left to the next short tasks: no more than their share of
// the recent samples, since long tasks leave time unsampled too, and no more than would double their weight.
func (s *shortTasks) reserve(missing time.Duration) time.Duration {
	recent := *s
	if *s = (shortTasks{}); missing > 0 && recent.offered > 0 {
		s.rate = min(float64(missing)/float64(max(recent.sampled, recent.offered)), 1)
		s.reserved = time.Duration(s.rate * float64(recent.offered))
	}
	return s.reserved
}
