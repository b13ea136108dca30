package event

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const ownProcess = "/proc/self"

var ownClockAhead, _ = offsetIn(ownProcess)

// ClockAhead returns how far a process's time namespace sets its CLOCK_MONOTONIC ahead of Now.
// A process that has gone is taken to have shared skink's.
func ClockAhead(pid int) time.Duration {
	if offset, ok := offsetIn("/proc/" + strconv.Itoa(pid)); ok {
		return offset
	}
	return ownClockAhead
}

// offsetIn takes a process's folder. The offsets that /proc shows there are those of its future
// children, so after it has called unshare, another process has to tell its own.
func offsetIn(process string) (time.Duration, bool) {
	namespace, _ := os.Readlink(process + "/ns/time")
	tells := func(other string) bool {
		forChildren, _ := os.Readlink(other + "/ns/time_for_children")
		return forChildren == namespace
	}
	if tells(process) {
		return childrensOffset(process)
	}
	others, _ := filepath.Glob("/proc/[0-9]*")
	for _, other := range others {
		if namespace != "" && tells(other) {
			return childrensOffset(other)
		}
	}
	return 0, false
}

func childrensOffset(process string) (time.Duration, bool) {
	text, _ := os.ReadFile(process + "/timens_offsets")
	var seconds, nanoseconds time.Duration
	_, err := fmt.Sscanf(string(text), "monotonic %d %d", &seconds, &nanoseconds)
	return seconds*time.Second + nanoseconds, err == nil
}
