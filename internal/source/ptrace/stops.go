//go:build linux

package ptrace

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/unwind"
)

const (
	// A thread's rate is lowered so that it is stopped for at most this share of its time.
	stopShare = 8
	// And so that its walks take at most this share of the tracer's.
	walkShare = 4
)

// stackHabits is what earlier walks teach about the next one.
type stackHabits struct {
	top   addr.Runtime // of the last whole stack
	depth addr.Runtime
	// roaming counts the walks still to be made during the stop, since a copy fell short.
	roaming int
	// The time that the last two samples would justify between samples. One alone may have been preempted.
	costs [2]time.Duration
}

func (h *stackHabits) noteCost(pause time.Duration) { h.costs = [2]time.Duration{pause, h.costs[0]} }
func (h *stackHabits) pause() time.Duration         { return min(h.costs[0], h.costs[1]) }

// serve handles one piece of news, and reports false if there was none.
func (s *Sampler) serve(tid int) bool {
	var n news
	if !n.poll(tid) {
		return false
	}
	s.handle(&n)
	return true
}

func (s *Sampler) handle(n *news) {
	tid := int(n.tid)
	t := s.threads[tid]
	switch {
	case n.ended():
		s.reap(tid)
		return
	case n.event() == unix.PTRACE_EVENT_EXEC:
		n.acknowledge()
		t = s.exec(tid)
	case t == nil:
		t = s.adopt(tid, nil)
	}
	var regs registers
	if t == nil || !regs.read(tid) {
		n.resume(unix.PTRACE_CONT)
		return
	}
	s.stopped(t, n, &regs)
}

// stopped does what needs the thread to stand still, resumes it, and then does the rest.
func (s *Sampler) stopped(t *thread, n *news, regs *registers) {
	stoppedAt, c := event.Now(), s.count(t)
	s.wake(t)
	switch n.event() {
	case unix.PTRACE_EVENT_CLONE, unix.PTRACE_EVENT_FORK, unix.PTRACE_EVENT_VFORK:
		if child, err := unix.PtraceGetEventMsg(t.TID); err == nil && s.threads[int(child)] == nil {
			s.adopt(int(child), t)
		}
	case unix.PTRACE_EVENT_EXEC:
	default:
		s.repair(t, n, regs)
	}
	if s.command != nil && t.PID == s.command.PID {
		s.commandStopped = n.isGroupStop()
	}
	wanted := t.stopping && !t.rousing // any stop answers an interrupt
	if t.rousing {
		s.completeWait(t, regs, c.slices)
	}
	s.setStopping(t, false)
	var stack *event.Stack
	if wanted {
		stack = s.capture(t, regs, stoppedAt)
	}

	resumedAt := event.Now()
	if s.retries[t] != nil {
		n.resume(unix.PTRACE_SYSCALL)
	} else {
		n.resume(unix.PTRACE_CONT)
	}

	queued := c.delay - t.base.delay
	s.settle(t, stoppedAt, c, false)
	t.runnable += resumedAt - stoppedAt
	t.settledAt, t.lookedAt, t.activeAt = resumedAt, resumedAt, resumedAt
	t.unseen, t.slice = n.isGroupStop(), counters{run: c.run, slices: c.slices + 1}
	if wanted {
		walkStart := event.Now()
		if t.passOver(regs, queued) {
			stack = nil
		} else if stack == nil {
			stack = s.walkCopy(t, resumedAt)
		}
		s.sample(t, regs, stack, stoppedAt)
		t.noteCost(max((resumedAt-stoppedAt)*stopShare, (event.Now()-walkStart)*walkShare))
	}
	s.drainExcess(t, stoppedAt)
}

// passOver reports whether a stop says more about the scheduler than about the thread's time.
// Asking for CPU time makes the kernel notice that a turn is over, so a thread
// that has to share its CPU is found in such a call far more often than it runs there.
func (t *thread) passOver(regs *registers, queued time.Duration) bool {
	const contended, limit = 200 * time.Microsecond, 3 // more would leave too few samples
	if queued < contended || t.passedOver == limit || !regs.asksCPUTime() || !regs.inCall() {
		t.passedOver = 0
		return false
	}
	t.passedOver++
	return true
}

// capture copies the stack of a stopped thread if it knows how much to copy.
// Otherwise it walks the stack where it is, and returns the result.
func (s *Sampler) capture(t *thread, regs *registers, now time.Duration) *event.Stack {
	const (
		cheapCopy = 64 << 10
		topFrame  = 512
	)
	regs.snapshot(t.Task, &s.snapshot)
	sp := regs.site().sp
	if size := t.top - sp; t.roaming == 0 && sp <= t.top && size <= max(cheapCopy, 2*t.depth) {
		s.snapshot.Memory = s.reader.Copy(t.TID, sp, int(size)+topFrame)
		if len(s.snapshot.Memory.Stack) >= int(size) {
			if t.process.inFlux(now) {
				s.refreshCode(t, now)
			}
			return nil
		}
	}
	t.roaming = max(t.roaming-1, 0)
	s.refreshCode(t, now)
	s.snapshot.Memory = s.reader.Live(t.TID, sp)
	return s.walk(t)
}

// walkCopy walks what capture copied. It returns nil if the result cannot be trusted or could be bettered.
func (s *Sampler) walkCopy(t *thread, now time.Duration) *event.Stack {
	if !t.process.inFlux(now) && s.refreshCode(t, now) {
		return nil // there is no telling which code the copy refers to
	}
	lacksGoroutine := false
	s.snapshot.Memory.AtSystemStack = func() { lacksGoroutine = true }
	stack := s.walk(t)
	if stack.End == unwind.LeftStack || lacksGoroutine {
		const lesson = 200
		t.roaming = lesson
		return nil
	}
	return stack
}

func (s *Sampler) walk(t *thread) *event.Stack {
	stack := s.handler.Unwind(&s.snapshot)
	t.top = 0
	if sp, _ := s.snapshot.Regs.Get(s.snapshot.Arch.SP()); stack.End == unwind.Whole && stack.Top >= addr.Runtime(sp) {
		const maxCopy = 32 << 20
		t.top, t.depth = stack.Top, stack.Top-addr.Runtime(sp)
		if t.depth > maxCopy { // it spans two stacks
			t.depth = 0
		}
	}
	return stack
}

// sample gives a stack the CPU time that the thread used in the span which the stop stands for.
func (s *Sampler) sample(t *thread, regs *registers, stack *event.Stack, now time.Duration) {
	if stack == nil {
		t.spanStart -= t.span // the next sample stands for this one too
		return
	}
	s.renameIfDue(t, now)
	sample := event.Sample{Time: now, Weight: t.claim(), Stack: stack}
	if regs.inCall() {
		sample.Leaf = event.Kernel
		t.noteCall(regs.call(t.Task))
	}
	s.drainRunnable(t, now, stack, s.config.Interval)
	s.emit(t, sample)
}

// claim takes from the account the CPU time for which the present sample stands. A little more lets the account catch up.
func (t *thread) claim() time.Duration {
	weight := min(t.owed, t.span+t.span/8)
	t.owed -= weight
	return weight
}

// sampleKernel answers an interrupt that met the thread in exec or exit, which leave no stack.
func (s *Sampler) sampleKernel(t *thread, now time.Duration) {
	s.emit(t, event.Sample{Time: now, Weight: t.claim(), Leaf: event.Kernel})
}
