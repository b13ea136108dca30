//go:build linux

package perfevent

import (
	"fmt"
	"math"
	"time"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

const limitName = "kernel.perf_event_max_sample_rate"

// rateLimit is how often the kernel lets an event sample. It lowers that by itself when interrupts take long.
type rateLimit struct {
	perSecond int  // zero if it is not known
	binds     bool // the rate was lowered for it
}

func readLimit() rateLimit {
	perSecond, _ := procfs.Sysctl(limitName)
	return rateLimit{perSecond: max(perSecond, 0)}
}

// usable leaves a margin, since the kernel counts samples between two of its own ticks, and throttles on reaching the limit.
func (l rateLimit) usable() int {
	if l.perSecond == 0 {
		return math.MaxInt32
	}
	return max(l.perSecond/2, 1)
}

// keepUnderLimit lengthens the interval if need be. A throttled event would miss the same part of each of the kernel's ticks.
func (s *Sampler) keepUnderLimit() {
	s.limit = readLimit()
	if shortest := time.Second / time.Duration(s.limit.usable()); s.config.Interval < shortest {
		s.config.Interval, s.limit.binds = shortest, true
	}
}

func (s *Sampler) reportLimit(h event.Handler) {
	rate := int(time.Second / s.config.Interval)
	if s.limit.binds {
		h.Note(fmt.Sprintf("Sampled at only %d Hz, since %s is %d. The kernel lowers it by itself; raise it with sysctl.", rate, limitName, s.limit.perSecond))
	}
	if now := readLimit(); now.usable() < min(rate, s.limit.usable()) {
		h.Note(fmt.Sprintf("%s fell to %d during the recording, which is too low for %d Hz.", limitName, now.perSecond, rate))
	}
}
