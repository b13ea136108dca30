//go:build linux

package ptrace

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/source/peek"
)

// Reasons for which Borrow may well succeed the next time.
var (
	ErrInSyscall = errors.New("the thread waits in the kernel")
	ErrNoStop    = errors.New("the thread did not stop in time")
)

// A thread stops only once it has a CPU.
const borrowPatience = 50 * time.Millisecond

var borrower struct {
	sync.Mutex
	tracer   *tracer
	reader   peek.Reader
	snapshot event.Snapshot
}

// Borrow traces a running thread just long enough to stop it and call visit,
// on another goroutine, with its registers and its live memory. The caller
// asks Borrowable first. An error that wraps unix.EPERM says why tracing is refused.
func Borrow(task event.Task, visit func(*event.Snapshot)) (err error) {
	borrower.Lock()
	defer borrower.Unlock()
	if borrower.tracer == nil {
		borrower.tracer = startTracer()
	}
	borrower.tracer.do(func() { err = borrow(task, visit) })
	if errors.Is(err, ErrNoStop) { // only a stopped thread can be detached
		borrower.tracer.end()
		borrower.tracer = nil
	}
	return err
}

func borrow(task event.Task, visit func(*event.Snapshot)) error {
	switch _, err := peek.ReadCall(task.TID); {
	case err == nil:
		return ErrInSyscall
	case !errors.Is(err, peek.ErrRunning):
		return explainRefusal(task.TID, err)
	}
	if err := request(unix.PTRACE_SEIZE, task.TID, 0); err != nil {
		return explainRefusal(task.TID, err)
	}
	_ = request(unix.PTRACE_INTERRUPT, task.TID, 0)
	var n news
	for start, stopped := event.Now(), n.spin(task.TID); !stopped; stopped = n.poll(task.TID) {
		if event.Now()-start > borrowPatience {
			return ErrNoStop
		}
		nap(time.Millisecond)
	}
	var regs registers
	if n.ended() || !regs.read(task.TID) {
		return ErrNoStop
	}
	if c, failed := regs.failedCall(task); failed && !n.wouldInterrupt() {
		regs.restart(&c)
	}
	regs.snapshot(task, &borrower.snapshot)
	borrower.snapshot.Memory = borrower.reader.Live(task.TID, regs.site().sp)
	borrower.snapshot.InCall = regs.inCall()
	visit(&borrower.snapshot)
	if request(unix.PTRACE_DETACH, task.TID, n.signalToPass()) != nil {
		return ErrNoStop
	}
	return nil
}
