//go:build linux

package ptrace

import (
	"errors"
	"sync"
	"time"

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
func Borrow(task event.Task, visit func(*event.Snapshot)) error {
	return onBorrower(func() error {
		switch _, err := peek.ReadCall(task.TID); {
		case err == nil:
			return ErrInSyscall
		case !errors.Is(err, peek.ErrRunning):
			return explainRefusal(task.TID, err)
		}
		return stopAndVisit(task, borrowPatience, visit)
	})
}
