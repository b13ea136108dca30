//go:build linux

package tracer

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/event"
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
	opened          string        // the name of the file that it is on, if any
	// taken is the error that the rest took from a socket, where the original would have left it for the next call.
	taken     int64
	enteredAt time.Duration
	entered   bool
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
	if !r.fileFits() || r.isComplete(result) {
		return nil
	}
	if r.rest = r.remainder(); result >= 0 {
		if r.partial, r.done = true, uint64(result); !r.goesOn() {
			return nil
		}
	}
	if r.timeout == receiveOption || r.timeout == sendOption {
		r.opened = r.descriptor(0).name()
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

// needsNoTracer reports whether the thread waits in the very call that it made, with a time-out that has started again too soon to tell.
func (r *redo) needsNoTracer() bool {
	const unnoticed = 5 * time.Millisecond
	return r.entered && !r.partial && (r.deadline == 0 || r.enteredAt+r.limit-r.deadline < max(unnoticed, r.limit/1000))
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
		if r.partial = true; r.tally != 0 {
			r.addToTally(uint32(result))
		} else {
			r.done += uint64(result)
		}
		if r.limit != 0 && r.timesEachPiece() {
			r.deadline = now + r.limit
		}
		over = !r.goesOn() || r.deadline != 0 && now >= r.deadline
	case result == -int64(unix.EALREADY) && r.name == "connect": // it was the first call that made it so
		over, result = true, r.expiry()
	case result != interrupted && (result > firstRestart || result < lastRestart):
		if over = true; r.partial && r.keepsForLater(unix.Errno(-result)) {
			r.taken = result
		}
	case r.deadline != 0 && now >= r.deadline:
		over, result = true, r.expiry()
	}
	if !over && r.partial && r.opened != "" && r.opened != r.descriptor(0).name() {
		over = true // another thread has closed it, and the number may be another file's
	}
	if over {
		r.finish(result)
	} else {
		r.begin()
	}
	return over
}

// timesEachPiece reports whether the call's time-out starts again with any progress. Most cover the whole call.
func (r *redo) timesEachPiece() bool {
	return r.moves == messages || r.moves == sentFile || r.timeout == sendOption && r.descriptor(0).isLocalSocket()
}

// keepsForLater reports whether the original, having done a part, would have left an error in its socket.
func (r *redo) keepsForLater(err unix.Errno) bool {
	switch err {
	case unix.ECONNRESET, unix.ECONNREFUSED, unix.ECONNABORTED, unix.ETIMEDOUT, unix.EHOSTUNREACH, unix.ENETUNREACH:
		return strings.HasPrefix(r.opened, "socket:") && (r.moves == messages || !r.descriptor(0).isLocalSocket())
	}
	return false
}

// finish gives the thread back its registers, with what was done or else with a result.
func (r *redo) finish(result int64) {
	if r.partial {
		result = int64(r.done)
	}
	r.cut.returnWith(result)
}

// abandon lets the cut stand, since a signal has come that would have made it too.
func (r *redo) abandon(present *registers) {
	// In a stop at a call, which may be where the cut was read, ARM kernels borrow a register to tell the entry from the exit.
	if !r.cut.isX86() {
		borrowed := map[arch.Arch]int{arch.ARM64: 7, arch.ARM: 12}[r.cut.arch]
		r.cut.set(borrowed, int64(present.get(borrowed)))
	}
	r.finish(r.cut.signed(r.cut.result))
}
