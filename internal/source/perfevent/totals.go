//go:build linux

package perfevent

import (
	"time"

	"github.com/skink-profiler/skink/internal/source/cputotal"
	"github.com/skink-profiler/skink/internal/source/event"
)

// keepTotals returns h wrapped so that it also gets the CPU time that no event sees, such as a task's after its exit is announced.
func (d *dispatcher) keepTotals(h event.Handler) event.Handler {
	if !d.trigger.isClock() {
		return h
	}
	config := cputotal.Config{Pending: d.pendingCPU, Paused: d.paused}
	if d.command != nil {
		config.Command = d.command.PID
	}
	d.totals = cputotal.New(h, config)
	return d.totals
}

func (d *dispatcher) pendingCPU(task event.Task) time.Duration {
	return d.ledger.Pending(task.TID, d.drained)
}

// commandTime returns the command's CPU time once, after it has ended, and otherwise 0.
func (d *dispatcher) commandTime() time.Duration {
	if d.command == nil || d.totals == nil || d.reaped {
		return 0
	}
	select {
	case <-d.command.Ended():
		d.reaped = true
		return d.command.CPUTime()
	default:
		return 0
	}
}
