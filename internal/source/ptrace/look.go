//go:build linux

package ptrace

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/source/peek"
)

const (
	// A stop cuts a large write short, and /proc shows a thread that is filling
	// a pipe as running. So for this much of its CPU time, a new thread is spared
	// just after it wakes, and one that has made such a write unless it is busy.
	warySpan = 16 * time.Millisecond
	// A thread is busy once it has run this long without a switch, which is longer than it takes to fill a pipe.
	busyRun = 750 * time.Microsecond
	// One sample stands for no more than this beyond its period, however late the tracer was.
	maxLateness = 50 * time.Millisecond
)

// watch is the state of the looks at a thread, which do not disturb it.
type watch struct {
	lookedAt time.Duration
	activeAt time.Duration // when it was last found to have run
	resting  bool
	unseen   bool // it may be waiting without having run since its account was settled

	// A sample stands for the span since the last look at which one could have been taken.
	spanStart, span time.Duration
	stopping        bool
	nextWalk        time.Duration // of a wait

	waryUntil  time.Duration // of its CPU time
	writesMuch bool
	slice      counters // at the first look in its latest turn on a CPU
	slowStops  int      // in a row; it may share the tracer's CPU, and then spinning only delays it
	passedOver int      // stops in a row that were not used as samples
}

// lookAtWatched reports whether any of the threads has run.
func (s *Sampler) lookAtWatched() (active bool) {
	start := event.Now()
	// Looks can add threads, which can wait for the next round.
	for i := range len(s.watched) {
		if t := s.watched[i]; !t.gone {
			s.look(t)
			active = active || t.activeAt >= start
		}
	}
	now, patience := event.Now(), s.restAfter()
	s.watched = slices.DeleteFunc(s.watched, func(t *thread) bool {
		if !t.gone && t.waiting && t.wait.leftAt == 0 && now-t.activeAt > patience {
			t.resting = true
			t.process.resting = append(t.process.resting, t)
		}
		return t.gone || t.resting
	})
	return active
}

func (s *Sampler) period(t *thread) time.Duration { return max(s.config.Interval, t.pause()) }

// look finds out what a thread is doing, and starts a sample or a wait.
func (s *Sampler) look(t *thread) {
	now, c := event.Now(), s.count(t)
	due := now-t.spanStart >= s.period(t)-min(s.config.Interval, maxLookPeriod)*3/4
	if c.slices == t.base.slices && !t.unseen {
		t.wait.seenAt = now
	} else {
		t.activeAt = now
		if t.wait.leftAt == 0 {
			t.wait.leftAt = now
		}
		t.noteWakeUp(c)
		newTurn := c.slices > t.slice.slices
		if newTurn {
			t.slice = c
		}
		call, err := s.readCall(t)
		switch {
		case !errors.Is(err, peek.ErrRunning):
			s.lookAtWait(t, c, call, err)
		case !due || s.paused || t.stopping || s.retries[t] != nil:
		case c.run < t.waryUntil && (t.waiting && newTurn || t.writesMuch && c.run-t.slice.run < busyRun):
			due = false
		default:
			t.span = min(max(now-t.spanStart, s.config.Interval), s.period(t)+s.lookPeriod()+maxLateness)
			t.spanStart, t.lookedAt = now, now
			s.interrupt(t)
			return
		}
	}
	t.lookedAt = max(t.lookedAt, now)
	if due {
		t.spanStart = now
	}
}

func (t *thread) noteCall(c call, fragile bool) {
	if fragile && c.isLargeWrite() {
		t.waryUntil, t.writesMuch = t.latest.run+warySpan, true
	}
}

func (s *Sampler) readCall(t *thread) (peek.Call, error) {
	text, err := s.files.read(&t.syscall, t.TID, "syscall")
	if err != nil {
		return peek.Call{}, err
	}
	return peek.ParseCall(text)
}

func (s *Sampler) setStopping(t *thread, stopping bool) {
	switch {
	case stopping && !t.stopping:
		s.stopping++
	case t.stopping && !stopping:
		s.stopping--
	}
	t.stopping = stopping
}

// interrupt asks a running thread to stop. One that has no CPU stops when it gets one.
func (s *Sampler) interrupt(t *thread) {
	if request(unix.PTRACE_INTERRUPT, t.TID, 0) != nil {
		return
	}
	s.setStopping(t, true)
	const tries, retryEvery = 3, 8
	var n news
	if (t.slowStops < tries || t.slowStops%retryEvery == 0) && n.spin(t.TID) {
		t.slowStops = 0
		s.handle(&n)
	} else {
		t.slowStops++
	}
	if s.stopping > 0 {
		s.serve(anyTracee) // it should not have to wait for the end of the round
	}
}

// lookAtWait reads the stack of a thread that was found blocked, or could not be asked.
func (s *Sampler) lookAtWait(t *thread, before counters, call peek.Call, failure error) {
	if s.serve(t.TID) {
		return // it was a stop or an end
	}
	if failure != nil || call.PC == 0 || call.Number < 0 {
		// The end of a main thread is not reported before that of the others.
		if id, err := procfs.Identify(t.TID); err == nil && id.Exited && len(t.process.threads) > 1 {
			s.exit(t)
			return
		}
	}
	if errors.Is(failure, fs.ErrPermission) {
		s.handler.Note("A process made itself undumpable or changed its user, which hides its stacks. Run skink as root to see them.")
		s.flush(t, event.Now())
	}
	start := event.Now()
	if failure != nil || start < t.nextWalk {
		return
	}
	s.reader.Snapshot(t.Task, call, &s.snapshot)
	if isExec(s.snapshot.Arch, call.Number) {
		return // the registers may be the old program's, and the memory the new one's
	}
	t.noteCall(findCall(t.Task, s.snapshot.Arch, call.Number, call.Args))
	s.refreshCode(t, start)
	nap := peek.Nap{Call: call, Slices: before.slices}
	stack, lacking := t.roused.Stack(nap), false
	if stack == nil {
		stack = s.handler.Unwind(&s.snapshot)
		lacking = WantsRegisters(call.Arch(), stack)
	}
	now, after := event.Now(), s.count(t)
	t.noteCost((now - start) * walkShare)
	t.nextWalk = start + t.pause()
	if after.slices != before.slices {
		return // it has run, so the stack may be a mixture
	}
	if !t.unseen {
		t.rightfulEINTR = site{}
	}
	t.unseen = false
	s.settle(t, now, after, true)
	t.lookedAt, t.wait.since, t.wait.site = now, start, site{call.PC, call.SP}
	t.wait.stack = *stack.Clone()
	s.drainExcess(t, now)
	s.renameIfDue(t, now)
	if lacking {
		s.rouse(t, nap)
	}
}
