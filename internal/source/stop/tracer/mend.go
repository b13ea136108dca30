//go:build linux

package tracer

import (
	"cmp"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/source/event"
)

// mend does what a stop calls for. It reports whether the thread has to be followed to its next stop.
func (s *session) mend(t *tracee, n *news, regs *registers) (follow bool) {
	switch {
	case n.event() == unix.PTRACE_EVENT_EXIT:
		return false
	case n.event() == unix.PTRACE_EVENT_EXEC:
		// The exit of the exec, and the entry and exit of the new program's first call, which shows where a trap is.
		t.exec, t.execAfter = execAgain(t.PID, regs), 3
		return t.exec != nil
	case t.exec != nil:
		return t.awaitTrap(n, regs)
	}

	if n.atCall() {
		// Detaching marks a signal as pending, so it must not happen at the entry of a call.
		if t.inCall = !t.inCall; t.inCall {
			t.enter(regs)
			return true
		}
	}
	switch {
	case n.wouldInterrupt():
		if t.redo != nil {
			t.redo.abandon(regs)
			regs = &t.redo.cut
		}
		t.redo, t.began, t.interrupted = nil, 0, regs.place()
	case t.redo != nil:
		if n.atCall() {
			s.continueRedo(t, regs.signed(regs.result))
		}
	case t.debt != nil && t.debt.paying:
		t.debt.pay(regs)
		t.debt, t.interrupted = nil, regs.place()
	case n.atCall() && regs.signed(regs.number) != t.number: // it was sigreturn, which brings back another call's registers
		t.interrupted = regs.place()
	case regs.place() != t.interrupted:
		s.startRedo(t, n, regs)
	}
	if t.debt != nil && (event.Now() >= t.debt.until || !n.isRoutine()) {
		t.debt = nil
	}
	return t.redo != nil || t.debt != nil
}

func (t *tracee) enter(regs *registers) {
	t.began, t.number, t.interrupted = event.Now(), regs.signed(regs.number), place{}
	if t.redo != nil {
		t.redo.entered, t.redo.enteredAt = true, t.began
	} else if t.debt != nil {
		t.debt.enter(regs)
	}
}

func (t *tracee) awaitTrap(n *news, regs *registers) (follow bool) {
	if n.atCall() {
		t.execAfter--
	}
	if t.execAfter == 0 {
		regs.rewind(*t.exec)
	}
	return t.execAfter > 0 && !n.isGroupStop()
}

func (s *session) startRedo(t *tracee, n *news, regs *registers) {
	// A time-out that starts again this soon is no later than a busy machine would make it.
	const justBegun = time.Millisecond
	now := event.Now()
	began := cmp.Or(t.began, now)
	t.began = 0
	r := findCut(t.Task, regs, began)
	switch {
	case r == nil:
	case r.name == "close" || r.name == "ptrace":
		r.restart()
	case r.partial, r.deadline != 0 && (now-began > justBegun || r.name == "connect"), n.atCall(), t.Asleep != nil:
		t.redo, t.until = r, now+guardedWait
		r.begin()
	default:
		r.restart()
	}
}

func (s *session) continueRedo(t *tracee, result int64) {
	now, r := event.Now(), t.redo
	over := r.returned(result, now)
	// It is about to make the very call that it made at first, and needs a tracer only for a signal to end that.
	unneeded := !over && !r.partial && r.deadline == 0 && (now >= t.until || s.Leave.Load()) && !awaitsSignal(t.TID)
	if over || unneeded {
		t.redo, t.began, t.interrupted = nil, 0, r.cut.place() // a later stop on the way out must not take the result for a cut
	}
	if r.taken != 0 {
		const nextCall = time.Second // a program that has more to transfer does so at once
		t.debt = &debt{fd: r.args[0], result: r.taken, until: now + nextCall}
	}
}
