//go:build linux

package ptrace

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/source/peek"
)

// stopPatience is long enough for a thread to get a CPU on a busy machine.
const stopPatience = time.Second

// ErrFragile reports a thread that waits in a call which a stop would cut short or prolong.
var ErrFragile = errors.New("a stop would disturb its system call")

// Stop is Borrow for a thread that may also be asleep or stopped, and leaves it so.
func Stop(task event.Task, visit func(*event.Snapshot)) error {
	return onBorrower(func() error {
		switch c, err := peek.ReadCall(task.TID); {
		case err == nil && wouldDisturb(task, c):
			return ErrFragile
		case err != nil && !errors.Is(err, peek.ErrRunning):
			return explainRefusal(task.TID, err)
		}
		return stopAndVisit(task, stopPatience, visit)
	})
}

// wouldDisturb reports whether the program could tell that its call was stopped and restarted.
func wouldDisturb(task event.Task, asleep peek.Call) bool {
	c, fragile := findCall(task, asleep.Arch(), asleep.Number, asleep.Args)
	if asleep.Number < 0 || !fragile {
		return false
	}
	var flags uint64
	switch callNames[callNumber{asleep.Arch(), asleep.Number}] {
	case "recv", "recvfrom":
		flags = c.args[3]
	case "recvmsg":
		flags = c.args[2]
	}
	_, timed := c.limit()
	return timed || c.isLargeWrite() || flags&unix.MSG_WAITALL != 0
}

// onBorrower runs job on the thread that makes short stops.
func onBorrower(job func() error) (err error) {
	borrower.Lock()
	defer borrower.Unlock()
	if borrower.tracer == nil {
		borrower.tracer = startTracer()
	}
	borrower.tracer.do(func() { err = job() })
	if errors.Is(err, ErrNoStop) { // only a stopped thread can be detached
		borrower.tracer.end()
		borrower.tracer = nil
	}
	return err
}

func stopAndVisit(task event.Task, patience time.Duration, visit func(*event.Snapshot)) error {
	if err := request(unix.PTRACE_SEIZE, task.TID, 0); err != nil {
		return explainRefusal(task.TID, err)
	}
	_ = request(unix.PTRACE_INTERRUPT, task.TID, 0)
	var n news
	for start, stopped := event.Now(), n.spin(task.TID); !stopped; stopped = n.poll(task.TID) {
		if event.Now()-start > patience {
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
