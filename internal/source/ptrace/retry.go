//go:build linux

package ptrace

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
)

// retry is a call that was restarted. It has its whole time-out again, so the
// tracer follows it and ends it when the first would have run out. Shortening
// the argument instead could not be done for a socket, nor undone if skink died.
type retry struct {
	call
	phase    retryPhase
	failed   registers     // as the failure left them
	deadline time.Duration // 0 for none
}

type retryPhase uint8

const (
	rewound     retryPhase = iota // about to enter the call again
	entered                       // waiting in it
	expiring                      // interrupted because its time is up
	interrupted                   // by something else, which the next stop will show
)

// repair hides a stop from the call that it made fail.
func (s *Sampler) repair(t *thread, n *news, regs *registers) {
	r := s.retries[t]
	if n.signal() == callStop {
		if r == nil || !r.pass(regs) {
			delete(s.retries, t)
		}
		return
	}
	if r != nil && r.phase == rewound {
		if n.wouldInterrupt() {
			r.failed.write()
			t.rightfulEINTR = r.failed.site()
			delete(s.retries, t)
		}
		return
	}
	delete(s.retries, t)
	c, failed := regs.failedCall(t.Task)
	switch {
	case !failed:
		t.rightfulEINTR = site{}
	case t.rightfulEINTR == regs.site():
	case n.wouldInterrupt():
		t.rightfulEINTR = regs.site()
	default:
		if r == nil {
			r = &retry{call: c}
			if limit, ok := r.limit(); ok {
				r.deadline = t.callStart(regs, limit) + limit
			}
		}
		r.phase, r.failed = rewound, *regs
		regs.restart(&c)
		s.retries[t] = r
	}
}

// pass takes the call through a stop at its entry or exit, and reports whether it needs following further.
func (r *retry) pass(regs *registers) bool {
	switch {
	case r.phase == rewound:
		r.phase = entered
		return r.deadline != 0
	case r.phase == interrupted || !regs.holdEINTR():
		return false
	case r.phase == expiring:
		regs.set(regs.result, -int64(r.expired))
		regs.write()
		return false
	}
	r.phase = interrupted
	// The signal may go to another thread, so make sure of a stop in which to restart.
	_ = request(unix.PTRACE_INTERRUPT, r.TID, 0)
	return true
}

// callStart returns when a failed call began, or a little later, but never earlier.
func (t *thread) callStart(regs *registers, limit time.Duration) time.Duration {
	// With more CPU time than this, the thread did more than wake up and stop.
	const wakeUp = 250 * time.Microsecond
	now := event.Now()
	if t.waiting && !t.stopping && t.wait.site == regs.site() && t.latest.run-t.base.run < wakeUp && t.wait.since+limit > now &&
		(t.latest.slices == t.base.slices+1 || t.voluntarySwitches() <= t.switches+1) {
		return t.wait.since
	}
	return now
}

// expireCalls interrupts the calls whose time is up. It returns when the next one's is, if that is before wake.
func (s *Sampler) expireCalls(wake time.Duration) time.Duration {
	for _, r := range s.retries {
		switch {
		case r.phase != entered:
		case r.deadline <= event.Now():
			r.phase = expiring
			_ = request(unix.PTRACE_INTERRUPT, r.TID, 0)
		default:
			wake = min(wake, r.deadline)
		}
	}
	return wake
}
