//go:build linux

package ptrace

import (
	"strings"

	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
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

// allow reports whether a stop would go unnoticed, and counts it.
func (r *Roused) allow(task event.Task, nap peek.Nap) bool {
	if !nap.SameSite(r.nap) {
		r.tries = 0
	}
	r.nap, r.stack = nap, nil
	r.tries++
	return r.tries <= maxRousings && nap.Number >= 0 && nap.Slices > 0 && !wouldDisturb(task, nap.Call) && interruptible(task.TID)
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

// Rouse stops an untraced thread in its wait, if the call will not show it, and
// returns its stack or nil. The caller asks Borrowable first, and calls stopped in the stop.
func (r *Roused) Rouse(task event.Task, nap peek.Nap, handler event.Handler, stopped func()) *event.Stack {
	if r.allow(task, nap) {
		_ = onBorrower(func() error {
			return stopAndVisit(task, borrowPatience, func(s *event.Snapshot) {
				stopped()
				if r.stillIn(s, peek.Slices(task.TID)) {
					r.stack = handler.Unwind(s).Clone()
				}
			})
		})
	}
	return r.stack
}

// rouse is Rouse for a thread that the sampler traces.
func (s *Sampler) rouse(t *thread, nap peek.Nap) {
	if !t.stopping && s.retries[t] == nil && t.roused.allow(t.Task, nap) {
		t.rousing = true
		s.interrupt(t)
	}
}

// completeWait walks the stack of a thread that rouse has stopped.
func (s *Sampler) completeWait(t *thread, regs *registers, slices int64) {
	t.rousing = false
	if regs.snapshot(t.Task, &s.snapshot); t.waiting && t.roused.stillIn(&s.snapshot, slices) {
		s.snapshot.Memory = s.reader.Live(t.TID, regs.site().sp)
		t.roused.stack = s.handler.Unwind(&s.snapshot).Clone()
		t.wait.stack = *t.roused.stack
	}
}
