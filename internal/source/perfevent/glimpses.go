//go:build linux

package perfevent

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/peek"
)

const (
	// Rounds of glimpses are this far apart on average, or further at a low rate of sampling, or to take at most one part in glimpseShare of the time.
	glimpseSpacing = 2500 * time.Microsecond
	glimpseShare   = 20
	// A glimpse that takes longer was held up by something else.
	maxGlimpseCost = 100 * time.Microsecond
)

// glimpser finds short waits, which end before a look at the rings can tell of them.
// It looks at random instants at the threads that have them, whatever those were last known to do.
type glimpser struct {
	due  time.Duration // zero if no round is planned
	cost time.Duration // of recent rounds
}

// glimpse makes a round if one is due, and reports whether it did. Other
// wake-ups come from what the program does, and are not random.
func (d *dispatcher) glimpse() bool {
	g, now := &d.glimpses, event.Now()
	switch {
	case d.paused || d.ledger.Restless() == 0:
		g.due = 0
	case g.due == 0:
		d.prompt.Do(runPromptly) // or else its instants would be the scheduler's choice
		g.plan(d.config.Interval)
	case now >= g.due:
		cost := d.glimpseRestless(now)
		d.ledger.GlimpsesTook(cost)
		g.cost += (cost - g.cost) / 4
		g.plan(d.config.Interval)
		return true
	}
	return false
}

// plan gives each millisecond, which is the least that the reader sleeps, the same chance of a round.
func (g *glimpser) plan(interval time.Duration) {
	mean := max(glimpseSpacing, min(2*interval, event.LongWait*2), glimpseShare*g.cost)
	for g.due = event.Now() + time.Millisecond; rand.N(mean) >= time.Millisecond; {
		g.due += time.Millisecond
	}
}

// knowsMappings reports whether stacks can be unwound without reading the rings first.
func (d *dispatcher) knowsMappings() bool {
	return !slices.ContainsFunc(d.rings, func(r *ring) bool { return r.kind == &d.sideband && r.hasNews() })
}

func (d *dispatcher) glimpseRestless(start time.Duration) (cost time.Duration) {
	for left, now := d.ledger.Restless(), start; left > 0 && now-start < sleeperSlice; left-- {
		task, ok := d.ledger.NextRestless(now)
		if !ok {
			continue
		}
		from := event.Now()
		stack, err := d.readSleeper(task)
		now = event.Now()
		if cost += min(now-from, maxGlimpseCost); err == nil || errors.Is(err, peek.ErrRunning) {
			d.ledger.Glimpsed(task.TID, stack, from, now+clockError)
		}
	}
	return cost
}

// untilGlimpse shortens a sleep so that it ends when the next round is due, or limit after the rings were read.
func (d *dispatcher) untilGlimpse(limit time.Duration) time.Duration {
	if d.glimpses.due == 0 || d.paused {
		return limit
	}
	now := event.Now()
	return min(d.accounts.Drained+limit-now, (d.glimpses.due - now + time.Millisecond).Truncate(time.Millisecond))
}
