//go:build linux

package tracer

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
)

const (
	interrupted = -int64(unix.EINTR)
	// The results by which the kernel tells itself to restart a call run from ERESTARTSYS to ERESTART_RESTARTBLOCK.
	firstRestart, restartUnlessHandled, lastRestart = -512, -514, -516
)

// redo is a call that a stop has cut short, and that the thread makes again while the tracer
// follows it. It is over when the result is what the call would have had without the stop.
type redo struct {
	*call
	cut  registers // as the call left them
	rest remainder // may be nil
	// partial is set once the call has a result that is no failure. done is that result.
	partial bool
	done    uint64

	// A call that is made again has its whole time-out again, so the tracer ends it when the first would have run out.
	// Shortening the argument instead could not be done for a socket.
	limit, deadline time.Duration // 0 for none
	entered         bool
}

// findCut returns the redo that the call from which a thread is returning needs, or nil. began is when that call did, or later.
func findCut(task event.Task, regs *registers, began time.Duration) *redo {
	result := regs.signed(regs.result)
	name := callNames[callNumber{regs.arch, int(regs.signed(regs.number))}]
	switch {
	case result == interrupted:
	case result == -int64(unix.EAGAIN) && name == "bpf": // the verifier gives up at a signal
	case result == -int64(unix.EPERM) && name == "ptrace": // it had a tracer just then
	case result < 0, callKinds[name].moves == nothing && !regs.mayMultiplex():
		return nil
	}
	made, ok := regs.returning()
	if !ok {
		return nil
	}
	r := &redo{call: newCall(task, regs.arch, made), cut: *regs}
	if r.file != "" && !strings.HasPrefix(r.descriptor(0).name(), r.file) || r.isComplete(result) {
		return nil
	}
	if r.rest = r.remainder(); result >= 0 {
		if r.partial, r.done = true, uint64(result); !r.goesOn() {
			return nil
		}
	}
	if limit, timed := r.call.limit(); timed {
		r.limit, r.deadline = limit, began+limit
	}
	return r
}

// isComplete spares the commonest results a look at the file.
func (r *redo) isComplete(result int64) bool {
	return result == 0 && r.moves != ringEvents || r.moves == buffer && uint64(result) == r.args[2]
}

func (r *redo) goesOn() (more bool) {
	if r.rest != nil {
		_, more = r.rest(r.done)
	}
	return more
}

// restart has the thread repeat a call that has done nothing, with no need to follow it. The
// thread must be in a stop for a signal or an interrupt. Nothing is left to undo if the tracer dies.
func (r *redo) restart() {
	switch {
	case r.name == "close": // the descriptor is gone, and its number may be another file's by now
		r.cut.returnWith(0)
	case r.cut.isX86() && r.cut.signed(r.cut.result) == interrupted:
		r.cut.returnWith(restartUnlessHandled) // which the kernel acts on after the stop
	case r.cut.signed(r.cut.result) != interrupted || !awaitsSignal(r.TID):
		r.cut.rewind(r.made)
	}
}

// begin has the thread make the call, or what remains of it.
func (r *redo) begin() {
	next := r.made
	if r.partial {
		next, _ = r.rest(r.done)
	}
	r.entered = false
	r.cut.rewind(next)
}

// returned takes the result of what begin started, and reports whether the call is over.
func (r *redo) returned(result int64, now time.Duration) (over bool) {
	switch {
	case result > 0:
		r.partial, r.done = true, r.done+uint64(result)
		if r.limit != 0 {
			r.deadline = now + r.limit
		}
		over = !r.goesOn()
	case result != interrupted && (result > firstRestart || result < lastRestart):
		over = true
	case r.deadline != 0 && now >= r.deadline:
		over, result = true, r.expiry()
	}
	if over {
		r.finish(result)
	} else {
		r.begin()
	}
	return over
}

// finish gives the thread back its registers, with what was done or else with a result.
func (r *redo) finish(result int64) {
	if r.partial {
		result = int64(r.done)
	}
	r.cut.returnWith(result)
}

// abandon lets the cut stand, since a signal has come that would have made it too.
func (r *redo) abandon() { r.finish(r.cut.signed(r.cut.result)) }
