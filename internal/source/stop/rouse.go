//go:build linux

package stop

import (
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/peek"
	"github.com/skink-profiler/skink/internal/unwind"
)

// maxRousings bounds the stops that one wait suffers, if it is not recognised after them.
const maxRousings = 3

// WantsRegisters reports whether a sleeper's walk needs a stop. /proc does not
// show ARM's link register, where a function that calls nothing has its caller.
func WantsRegisters(a arch.Arch, stack *event.Stack) bool {
	return a.LR() != arch.NoReg && stack.End == unwind.UnknownRegister
}

// Roused remembers the stack that a stop found for a wait, which then starts anew.
type Roused struct {
	nap   peek.Nap // as of the stop
	stack *event.Stack
	tries int
}

// Stack returns that stack if nap is the same wait, going on.
func (r *Roused) Stack(nap peek.Nap) *event.Stack {
	if r.stack == nil || !nap.Resumes(r.nap) {
		return nil
	}
	r.tries = 0
	return r.stack
}

// allow reports whether a stop is worth asking for, and counts it.
func (r *Roused) allow(task event.Task, nap peek.Nap) bool {
	if !nap.SameSite(r.nap) {
		r.tries = 0
	}
	r.nap, r.stack = nap, nil
	r.tries++
	return r.tries <= maxRousings && nap.Number >= 0 && nap.Slices > 0 && interruptible(task.TID)
}

// interruptible is false in a wait for a disk, which a stop would have to sit out.
func interruptible(tid int) bool {
	return strings.Contains(string(procfs.ReadStatus(tid)), "\nState:\tS")
}

// stillIn reports whether a stopped thread has run no code since it was seen in the wait.
// The kernel has stepped back to the trap if it will restart the call.
func (r *Roused) stillIn(s *event.Snapshot, slices int64) bool {
	const maxTrapSize = 4
	sp, _ := s.Regs.Get(s.Arch.SP())
	same := slices == r.nap.Slices+1 && sp == uint64(r.nap.SP) && r.nap.PC-s.Regs.PC&^1 <= maxTrapSize
	r.nap.Slices = slices
	return same
}

// Rouse stops a thread in its wait, if the call will not show it, and returns its stack or nil. It calls stopped in the stop.
func (r *Roused) Rouse(s *Stopper, task event.Task, nap peek.Nap, handler event.Handler, stopped func()) *event.Stack {
	const patience = 50 * time.Millisecond // a thread stops only once it has a CPU
	if !r.allow(task, nap) {
		return nil
	}
	err := s.Visit(task, true, patience, func(snapshot *event.Snapshot) {
		if stopped(); r.stillIn(snapshot, peek.Slices(task.TID)) {
			r.stack = handler.Unwind(snapshot).Clone()
		}
	})
	if err != nil {
		r.stack = nil
	}
	return r.stack
}
