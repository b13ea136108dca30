package cputotal

import (
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
)

// New returns a Handler that passes everything on to h.
func New(h event.Handler, config Config) *Handler { return newHandler(h, config, linux{}) }

type linux struct{}

// ownTime reads the clock that clock_getcpuclockid(3) names, which needs no permission.
func (linux) ownTime(pid int) (time.Duration, bool) {
	const schedulerClock = 2 // CPUCLOCK_SCHED
	var ts unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &ts)
	return time.Duration(ts.Nano()), err == nil
}

// family reads the main thread's file, since the process's own adds up all the threads.
func (linux) family(pid int) (family, bool) {
	text, _ := os.ReadFile(procfs.Path(pid, "task/"+strconv.Itoa(pid)+"/stat"))
	return parseFamily(text)
}

func (linux) processes() []int {
	pids, _ := procfs.Processes()
	return pids
}

func (linux) cpus() int          { return runtime.NumCPU() }
func (linux) now() time.Duration { return event.Now() }
