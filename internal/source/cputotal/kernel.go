package cputotal

import "time"

// clockTick is the unit of times in /proc: USER_HZ is 100 wherever skink records.
const clockTick = 10 * time.Millisecond

// kernel is where the true totals come from.
type kernel interface {
	// ownTime reports false once a process has been reaped.
	ownTime(pid int) (time.Duration, bool)
	family(pid int) (family, bool)
	processes() []int
	cpus() int
	now() time.Duration
}

type family struct {
	parent   int
	children time.Duration // the CPU time of those that have been waited for
}
