//go:build linux

package perfevent

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
)

// The rings are read on a timer, which spares the target the interrupt with which the kernel would wake us.
const (
	briskPace   = event.LongWait / 2 // finds a wait before it ends
	relaxedPace = 25 * time.Millisecond
)

// pace returns how long to sleep before the next look at the rings.
//
// Waking is most of what skink itself costs. So while no thread switches it
// sleeps longer, and has the bell rings wake it at the first switch.
func (d *dispatcher) pace() time.Duration {
	brisk := len(d.deep.byTID) > 0
	if d.watchesWaits() {
		silent := event.Now()-d.lastSwitch > event.LongWait
		d.armBell(silent)
		// A switch since the last look came too early for the bell.
		brisk = brisk || !silent || slices.ContainsFunc(d.rings, func(r *ring) bool { return r.kind == &d.switches && r.hasNews() })
	}
	longest := relaxedPace
	if brisk {
		longest = briskPace
	}
	return min(time.Duration(d.samples.size/d.samples.stackCopy)*d.config.Interval/4, longest)
}

// armBell pauses or resumes the output to the bell rings, at a cost that does not grow with the threads.
func (d *dispatcher) armBell(armed bool) {
	if d.bellPaused != armed {
		return
	}
	d.bellPaused = !armed
	pause := 1
	if armed {
		pause = 0
	}
	for _, r := range d.rings {
		if r.kind == &d.bell {
			_ = unix.IoctlSetInt(r.fd, unix.PERF_EVENT_IOC_PAUSE_OUTPUT, pause) // it has no way to fail on a mapped ring
		}
	}
}
