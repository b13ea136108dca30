//go:build linux

package tracer

import "time"

// debt is a socket's error that the rest of a call has taken. The thread's next transfer on
// that socket would have got it, so that one is made to fail at once, and is given the error.
type debt struct {
	fd     uint64
	result int64
	until  time.Duration // the thread is followed no longer
	paying bool          // it is in that transfer
}

// enter is for the stop at the entry of a call.
func (d *debt) enter(regs *registers) {
	kind := callKinds[callNames[callNumber{regs.arch, int(regs.signed(regs.number))}]]
	first := regs.args[0]
	if d.paying = (kind.timeout == receiveOption || kind.timeout == sendOption) && regs.get(first) == d.fd; d.paying {
		regs.set(first, -1)
		regs.set(regs.firstAtEntry(), -1)
		regs.write()
	}
}

// pay is for the stop at the exit of the call for which enter has set paying.
func (d *debt) pay(regs *registers) {
	regs.set(regs.args[0], int64(d.fd))
	regs.returnWith(d.result)
}

// firstAtEntry returns the place from which a call that is about to begin takes its first argument.
func (r *registers) firstAtEntry() int {
	if r.isX86() {
		return r.args[0]
	}
	return r.result
}
