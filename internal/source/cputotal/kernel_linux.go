package cputotal

import (
	"runtime"
	"time"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// New returns a Handler that passes everything on to t.
func New(h event.Handler, config Config) *Totals { return newTotals(h, config, linux{}) }

type linux struct{}

func (linux) ownTime(pid int) (time.Duration, bool) { return procfs.ReadProcessClock(pid) }

// family reads the main thread's file, since the process's own adds up all the threads.
func (linux) family(pid int) (family, bool) {
	stat, ok := procfs.ReadStat(pid)
	return family{stat.Parent, time.Duration(stat.ChildTicks) * clockTick}, ok
}

func (linux) processes() []int {
	pids, _ := procfs.Processes()
	return pids
}

func (linux) load() load {
	busy, stolen := procfs.MachineTicks()
	return load{time.Duration(busy) * clockTick, time.Duration(stolen) * clockTick}
}

func (linux) cpus() int          { return runtime.NumCPU() }
func (linux) now() time.Duration { return event.Now() }
