//go:build linux

package ptrace

import (
	"slices"
	"time"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	minSweepPeriod = event.LongWait * 4 / 5
	maxSweepPeriod = 200 * time.Millisecond
	// Sweeps take at most one part in this many of the tracer's time.
	sweepShare = 10
	// The kernel adds a clock up from all the threads. While nothing happens, sweeps are spread out to this much for each.
	quietAllowance = 30 * time.Microsecond
	// Threads that run meanwhile can hide a sleeper's few microseconds, so every thread is asked this often.
	fullSweepPeriod = 500 * time.Millisecond
)

// rest holds the threads of a process that have waited for so long that they
// are no longer looked at. The process's CPU clock is the sum of its threads'
// times: while the others account for all that it gains, none of these has run.
type rest struct {
	resting []*thread     // the last to come is the likeliest to wake
	counted time.Duration // the sum of the threads' latest counters, and of what is known to be missing from it
	clock   time.Duration
	quietAt time.Duration // when all of resting were last known to wait
	sweptAt time.Duration // when all were last asked
}

// restAfter returns how long a thread must have waited before it rests.
func (s *Sampler) restAfter() time.Duration {
	const few = 32
	if len(s.watched) <= few {
		return 500 * time.Millisecond
	}
	return 3 * event.LongWait
}

// wake has a resting thread watched again.
func (s *Sampler) wake(t *thread) {
	if !t.resting {
		return
	}
	p := t.process
	for i, other := range slices.Backward(p.resting) {
		if other == t {
			p.resting = slices.Delete(p.resting, i, i+1)
			break
		}
	}
	t.resting, t.unwatched = false, true
	t.wait.seenAt = max(t.wait.seenAt, p.quietAt)
	t.lookedAt = t.wait.seenAt
	s.watched = append(s.watched, t)
}

// sweep wakes the resting threads that have run, and returns the time until the next sweep.
func (s *Sampler) sweep() time.Duration {
	start, quiet := event.Now(), true
	for _, p := range s.processes {
		if len(p.resting) == 0 {
			continue
		}
		now := event.Now()
		if clock := procfs.ProcessClock(p.pid); clock != p.clock || clock == 0 {
			p.clock, quiet = clock, false
			s.findRunners(p, now)
		}
		p.quietAt = now
	}
	period := (event.Now() - start) * sweepShare
	if quiet {
		period = time.Duration(len(s.threads)-len(s.watched)) * quietAllowance
	}
	return min(max(period, minSweepPeriod), maxSweepPeriod)
}

func (s *Sampler) findRunners(p *process, now time.Duration) {
	for _, t := range p.threads {
		if !t.resting {
			s.count(t)
		}
	}
	all := now-p.sweptAt > fullSweepPeriod || p.clock == 0
	for i := len(p.resting) - 1; i >= 0; i-- {
		if !all && p.counted >= p.clock {
			return
		}
		if t := p.resting[i]; s.count(t).Slices != t.base.Slices || t.vanished {
			s.wake(t)
		}
	}
	p.counted, p.sweptAt = p.clock, now // the difference belongs to threads that have ended
}
