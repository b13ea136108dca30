package symbolicate

import "golang.org/x/sys/unix"

// yieldToTarget lets the calling thread run without preempting the target as it wakes.
// Its share of a busy CPU stays the same, since the end of the recording may have to wait for it.
func yieldToTarget() {
	nice, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err == nil {
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: int32(20 - nice)}, 0)
	}
}
