//go:build linux

package perfevent

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/profile"
)

const clockName = "cpu-clock"

// trigger is the kind of event on which samples are taken. The zero value is the CPU clock.
type trigger struct {
	profile.Measure
	kind   uint32
	config uint64
}

func hardware(name string, config uint64, period profile.Amount) trigger {
	return trigger{profile.Measure{Name: name, Unit: profile.Count, Period: period}, unix.PERF_TYPE_HARDWARE, config}
}

func software(name string, config uint64) trigger {
	return trigger{profile.Measure{Name: name, Unit: profile.Count, Period: 1}, unix.PERF_TYPE_SOFTWARE, config}
}

var triggers = []trigger{
	hardware("cycles", unix.PERF_COUNT_HW_CPU_CYCLES, 1_000_000),
	hardware("instructions", unix.PERF_COUNT_HW_INSTRUCTIONS, 1_000_000),
	hardware("branches", unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1_000_000),
	hardware("branch-misses", unix.PERF_COUNT_HW_BRANCH_MISSES, 1000),
	hardware("cache-references", unix.PERF_COUNT_HW_CACHE_REFERENCES, 1000),
	hardware("cache-misses", unix.PERF_COUNT_HW_CACHE_MISSES, 1000),
	software("page-faults", unix.PERF_COUNT_SW_PAGE_FAULTS),
	software("minor-faults", unix.PERF_COUNT_SW_PAGE_FAULTS_MIN),
	software("major-faults", unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ),
}

// EventNames lists the values of source.Config.Event.
func EventNames() []string {
	names := []string{clockName}
	for _, t := range triggers {
		names = append(names, t.Name)
	}
	return names
}

func findTrigger(name string) (trigger, error) {
	if name == "" || strings.EqualFold(name, clockName) {
		return trigger{}, nil
	}
	for _, t := range triggers {
		if strings.EqualFold(name, t.Name) {
			return t, nil
		}
	}
	return trigger{}, fmt.Errorf("unknown event %q; choose one of %s", name, strings.Join(EventNames(), ", "))
}

func (t trigger) isClock() bool { return t.IsTime() }

// apply lets the kernel vary the number of events between samples, to keep their rate.
func (t trigger) apply(attr *unix.PerfEventAttr, interval time.Duration) {
	attr.Type, attr.Config = t.kind, t.config
	attr.Bits |= unix.PerfBitFreq
	attr.Sample = uint64(max(time.Second/interval, 1))
}

// probe finds out, before anything is started, whether the machine has the event.
func (t trigger) probe() error {
	if t.isClock() {
		return nil
	}
	attr := baseAttr(0)
	t.apply(&attr, time.Second)
	attr.Bits |= unix.PerfBitDisabled
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	switch {
	case err == nil:
		return unix.Close(fd)
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENODEV):
		return fmt.Errorf("this machine has no counter to sample %s with, as is usual in a virtual machine; "+
			"page-faults and %s work everywhere", t.Name, clockName)
	}
	return explainOpen(err)
}
