//go:build linux

package ptrace

import (
	"time"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/profile"
)

// account divides a thread's life into running, runnable and blocked time. It
// is settled whenever the thread is stopped or found in a new wait, since the
// kernel's counters are exact then. What they do not cover, it spent blocked.
type account struct {
	settledAt time.Duration
	base      counters // at that time
	switches  int64    // voluntary ones that are accounted for

	// Time that has not been emitted yet.
	owed       time.Duration // on a CPU
	runnable   time.Duration
	shortWaits time.Duration
	doubtful   time.Duration // too little to be worth asking what it was

	waiting bool
	wait    wait
}

// wait is the wait in which a thread was found at the last settlement.
type wait struct {
	site
	stack  event.Stack
	since  time.Duration // when it was found
	seenAt time.Duration // the last look at which it went on
	leftAt time.Duration // the first at which it had ended, or 0
	from   time.Duration // the start of the part that has not been emitted
	queued time.Duration // from its end until the thread had a CPU, if that is known
}

// noteWakeUp notes how long a wait's end was delayed. After a second turn on a CPU, the counters include later delays.
func (t *thread) noteWakeUp(c counters) {
	if t.waiting && c.slices == t.base.slices+1 {
		t.wait.queued = c.delay - t.base.delay
	}
}

// startAccount leaves out the thread's past.
func (t *thread) startAccount(s *Sampler) {
	t.settledAt, t.base, t.switches = event.Now(), s.count(t), t.voluntarySwitches()
	t.waryUntil = t.base.run + warySpan
}

func (t *thread) voluntarySwitches() int64 {
	return int64(procfs.ReadStatus(t.TID).Number("voluntary_ctxt_switches", 10))
}

// settle brings the account up to now. It ends the last wait, and starts one if the thread is blocked.
func (s *Sampler) settle(t *thread, now time.Duration, c counters, blocked bool) {
	run, delay, slices := max(c.run-t.base.run, 0), max(c.delay-t.base.delay, 0), c.slices-t.base.slices
	t.noteWakeUp(c)
	t.owed += run
	t.runnable += delay
	if slices > 0 {
		t.switches++
	}
	rest := max(now-t.settledAt-run-delay, 0)

	// The last wait ended between two looks, and the next began between two.
	var known, tailRoom, headRoom time.Duration
	if t.waiting {
		known, tailRoom = min(t.wait.seenAt-t.settledAt, rest), now-t.wait.seenAt
		if t.wait.leftAt != 0 {
			tailRoom = t.wait.leftAt - t.wait.seenAt
		}
	}
	if blocked {
		headRoom = now - t.lookedAt
	}
	rest -= known
	room := max(tailRoom+headRoom, 0)
	ends := min(rest, room/2)
	if slices > 1 {
		rest = ends + s.placeMissedWaits(t, now, rest-ends)
	}
	ends = min(rest, room)
	t.runnable += rest - ends // held in a stop, or the CPU was taken by an interrupt or a hypervisor
	tail := time.Duration(float64(ends) * float64(tailRoom) / float64(max(room, 1)))

	s.endWait(t, t.settledAt+known+tail)
	t.settledAt, t.base, t.waiting = now, c, blocked
	t.wait.from, t.wait.seenAt, t.wait.leftAt = now-(ends-tail), now, 0
}

// placeMissedWaits counts time off the CPU as waits that no look found, if there were any. If not, it returns the time.
func (s *Sampler) placeMissedWaits(t *thread, now, off time.Duration) time.Duration {
	const worthAsking = 200 * time.Microsecond
	if t.doubtful += off; t.doubtful < worthAsking {
		return 0
	}
	off, t.doubtful = t.doubtful, 0
	missed := t.voluntarySwitches() - t.switches
	if missed <= 0 {
		return off
	}
	t.switches += missed
	if off/time.Duration(missed) < event.LongWait {
		t.shortWaits += off
	} else {
		s.emit(t, event.Sample{Time: now, Weight: off, State: profile.Blocked, Leaf: event.UnseenWaits})
	}
	return 0
}

func (s *Sampler) emit(t *thread, sample event.Sample) {
	if sample.Task = t.Task; sample.Weight > 0 && !s.paused {
		s.handler.Sample(sample)
	}
}

func (s *Sampler) emitWait(t *thread, until time.Duration) {
	if t.waiting && until > t.wait.from {
		s.emit(t, event.Sample{Time: until, Weight: until - t.wait.from, State: profile.Blocked, Stack: &t.wait.stack})
		t.wait.from = until
	}
}

func (s *Sampler) endWait(t *thread, at time.Duration) {
	if t.waiting {
		s.emitWait(t, at)
		if queued := min(t.wait.queued, t.runnable); queued >= s.config.Interval {
			s.emitRunnable(t, at+queued, queued, &t.wait.stack)
		}
		t.waiting, t.wait.queued = false, 0
	}
}

// emitPieces emits the waits that still go on, so that the journal has them.
func (s *Sampler) emitPieces() {
	for _, t := range s.threads {
		if t.resting {
			t.wait.seenAt = max(t.wait.seenAt, t.process.quietAt)
		}
		s.emitWait(t, t.wait.seenAt)
	}
}

// drainRunnable emits the time spent waiting for a CPU, once it amounts to a sample.
func (s *Sampler) drainRunnable(t *thread, now time.Duration, stack *event.Stack, least time.Duration) {
	if t.runnable >= least {
		s.emitRunnable(t, now, t.runnable, stack)
	}
}

func (s *Sampler) emitRunnable(t *thread, at, length time.Duration, stack *event.Stack) {
	s.emit(t, event.Sample{Time: min(at, event.Now()), Weight: length, State: profile.Runnable, Stack: stack, Leaf: event.Runnable})
	t.runnable -= length
}

// drainExcess emits the time that no sample will claim. Looks find short bursts
// of work only by chance, so some CPU time is kept for the next that is found.
func (s *Sampler) drainExcess(t *thread, now time.Duration) {
	const keptSamples = 8
	if kept := keptSamples * s.period(t); t.owed > 2*kept {
		s.emit(t, event.Sample{Time: now, Weight: t.owed - kept, Leaf: event.Unsampled})
		t.owed = kept
	}
	s.drainRunnable(t, now, nil, s.config.Interval)
	if t.shortWaits >= s.config.Interval {
		s.drainShortWaits(t, now)
	}
}

func (s *Sampler) drainShortWaits(t *thread, now time.Duration) {
	s.emit(t, event.Sample{Time: now, Weight: t.shortWaits, State: profile.Blocked, Leaf: event.ShortWaits})
	t.shortWaits = 0
}

// drain emits all that the account holds.
func (s *Sampler) drain(t *thread, now time.Duration) {
	s.drainShortWaits(t, now)
	s.drainRunnable(t, now, nil, 0)
	s.emit(t, event.Sample{Time: now, Weight: t.owed, Leaf: event.Unsampled})
	t.owed = 0
}

// flush emits a thread's time up to now, whatever it is doing.
func (s *Sampler) flush(t *thread, now time.Duration) {
	if c := s.count(t); t.waiting && c.slices == t.base.slices {
		t.wait.seenAt = now
		s.emitWait(t, now)
	} else {
		s.wake(t)
		s.settle(t, now, c, false)
		t.unseen = true
	}
	s.drain(t, now)
}

func (s *Sampler) flushAll() {
	for _, t := range s.threads {
		now := event.Now()
		s.rename(t, now)
		s.flush(t, now)
	}
}
