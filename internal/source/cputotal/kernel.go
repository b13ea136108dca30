package cputotal

import (
	"bytes"
	"strconv"
	"time"
)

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

// parseFamily reads the text of a stat file (proc_pid_stat(5)).
func parseFamily(text []byte) (f family, ok bool) {
	const ppid, cutime, cstime = 1, 13, 14 // counted from the field after the name
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= cstime {
		return family{}, false
	}
	ok = true
	number := func(field, bits int) uint64 {
		n, err := strconv.ParseUint(string(fields[field]), 10, bits)
		ok = ok && err == nil
		return n
	}
	const tickBits = 38 // two such counts fit a Duration
	f = family{int(number(ppid, 31)), time.Duration(number(cutime, tickBits)+number(cstime, tickBits)) * clockTick}
	return f, ok
}
