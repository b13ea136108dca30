package perfdata

import (
	"cmp"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
)

const maxEvents = 4096

// Values in a perf_event_attr.
const (
	typeHardware, configCycles                                 = 0, 0
	typeSoftware, configCPUClock, configTaskClock, configDummy = 1, 0, 1, 9
	typeTracepoint                                             = 2

	flagFreq        = 1 << 10
	flagSampleIDAll = 1 << 18
)

// attr is one of the recording's events.
type attr struct {
	name      string
	kind      uint32
	config    uint64
	rate      uint64 // samples a second, or else events a sample
	flags     uint64
	layout    perfrecord.Layout
	monotonic bool // its clock is CLOCK_MONOTONIC
}

type attrTable struct {
	list []*attr
	byID map[uint64]*attr
}

// add takes a perf_event_attr of any age: fields that it lacks read as zero.
func (t *attrTable) add(data, ids []byte) error {
	const firstVersionSize = 64
	if len(data) < firstVersionSize || len(t.list) == maxEvents {
		return fmt.Errorf("an event of %d bytes, after %d others", len(data), len(t.list))
	}
	c := cursor.New("event", data)
	a := &attr{kind: c.U32()}
	c.Skip(4) // size
	a.config, a.rate = c.U64(), c.U64()
	a.layout.Fields, a.layout.ReadFormat, a.flags = c.U64(), c.U64(), c.U64()
	c.Skip(24) // wakeup_events to config2
	a.layout.BranchFlags, a.layout.RegsMask = c.U64(), c.U64()
	c.Skip(4) // sample_stack_user
	const flagUseClockID, clockMonotonic = 1 << 25, 1
	a.monotonic = c.U32() == clockMonotonic && a.flags&flagUseClockID != 0
	t.list = append(t.list, a)
	for c := cursor.New("IDs", ids); c.Len() >= 8; {
		t.assign(c.U64(), a)
	}
	return nil
}

func (t *attrTable) assign(id uint64, a *attr) {
	if t.byID == nil {
		t.byID = map[uint64]*attr{}
	}
	t.byID[id] = a
}

// of returns a record's event. All events keep their ID in the same place, so the first can find it.
func (t *attrTable) of(r perfrecord.Record) *attr {
	first := t.list[0]
	if len(t.list) == 1 {
		return first
	}
	return cmp.Or(t.byID[first.layout.ID(r)], first)
}

// choose returns the event of that name, or the first that takes samples.
func (t *attrTable) choose(name string) (*attr, error) {
	var names []string
	for _, a := range t.list {
		if a.is(typeSoftware, configDummy) {
			continue
		}
		plain, _, _ := strings.Cut(a.label(), ":")
		if name == "" || strings.EqualFold(name, a.label()) || strings.EqualFold(name, plain) {
			return a, nil
		}
		names = append(names, a.label())
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("none of its events takes samples")
	}
	return nil, fmt.Errorf("it has no event %q, only %s", name, strings.Join(names, ", "))
}

func (a *attr) is(kind uint32, config uint64) bool { return a.kind == kind && a.config == config }

func (a *attr) label() string { return cmp.Or(a.name, fmt.Sprintf("event %d/%#x", a.kind, a.config)) }

func (a *attr) isClock() bool {
	return a.is(typeSoftware, configCPUClock) || a.is(typeSoftware, configTaskClock)
}

// isTime holds for a clock, and for cycles at a steady rate of samples, which is what perf records by default.
func (a *attr) isTime() bool {
	cycles := a.kind == typeHardware && uint32(a.config) == configCycles // the upper half names a kind of core
	return a.isClock() || cycles && a.flags&flagFreq != 0
}

func (a *attr) interval() time.Duration {
	switch {
	case a.rate == 0 || a.rate > uint64(time.Hour):
	case a.flags&flagFreq != 0:
		return max(time.Second/time.Duration(a.rate), 1)
	case a.isClock():
		return time.Duration(a.rate)
	}
	return time.Millisecond
}

func (a *attr) measure() profile.Measure {
	switch {
	case a.isTime():
		return profile.Measure{}
	case a.kind == typeSoftware || a.kind == typeTracepoint:
		return profile.Measure{Name: a.label(), Unit: profile.Count, Period: 1}
	}
	return profile.Measure{Name: a.label(), Unit: profile.Count, Period: 1000}
}

// weight returns what a sample stands for: a time, or else a count.
func (a *attr) weight(period uint64) (time.Duration, int64) {
	if period == 0 && a.flags&flagFreq == 0 {
		period = a.rate
	}
	switch {
	case a.isClock() && period != 0:
		return time.Duration(min(period, uint64(time.Hour))), 0
	case a.isTime():
		return a.interval(), 0
	}
	return 0, int64(min(max(period, 1), 1<<50))
}

// kernelArch returns the 64-bit member of the machine's family. Each sample says whether it is of the 32-bit one.
func (a *attr) kernelArch(machine string) arch.Arch {
	switch {
	case strings.HasPrefix(machine, "arm"), machine == "aarch64":
		return arch.ARM64
	case strings.Contains(machine, "86"), machine == "amd64":
		return arch.AMD64
	case machine != "":
		return arch.Unknown
	}
	// A cut file does not say, but only on ARM does perf ask for every register up to the last.
	if n := bits.Len64(a.layout.RegsMask); n >= 16 && bits.OnesCount64(a.layout.RegsMask) == n {
		return arch.ARM64
	}
	return arch.AMD64
}
