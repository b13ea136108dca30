package event

import (
	"time"

	"golang.org/x/sys/unix"
)

// Go reads CLOCK_MONOTONIC without a system call but hides its origin, so find the origin once.
var clockOrigin, clockAtOrigin = findClockOrigin()

// Now returns the time on the clock of live sources: CLOCK_MONOTONIC as it is outside any time
// namespace, since the kernel stamps perf records with that.
func Now() time.Duration { return clockAtOrigin + time.Since(clockOrigin) }

// findClockOrigin pairs two readings of the clock, and retries if it was interrupted between them.
func findClockOrigin() (origin time.Time, reading time.Duration) {
	const closeEnough = 5 * time.Microsecond
	best := time.Hour
	for try := 0; try < 10 && best > closeEnough; try++ {
		var ts unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // cannot fail for this clock
		after := time.Now()
		if gap := after.Sub(before); gap < best {
			// Pairing with the later reading keeps Now from running ahead of the kernel.
			best, origin, reading = gap, after, time.Duration(ts.Nano())
		}
	}
	return origin, reading - ownClockAhead
}
