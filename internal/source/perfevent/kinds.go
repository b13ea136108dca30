//go:build linux

package perfevent

import (
	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
	"github.com/skink-profiler/skink/internal/symbols/kallsyms"
)

// leavingRate bounds the switches that are sampled with a stack, per thread and second.
const leavingRate = 500

// ringKind is what the rings of one purpose, and their events, have in common.
type ringKind struct {
	attr      unix.PerfEventAttr
	layout    perfrecord.Layout
	lost      string // what its lost records are called; empty if they cost nothing
	wakeAt    wakeAt
	size      int
	stackCopy int
}

// wakeAt says when the kernel wakes the reader, which costs the target an interrupt.
type wakeAt uint8

const (
	halfFull wakeAt = iota
	everyRecord
	never
)

func (s *Sampler) chooseKinds() {
	const (
		origin    = perfrecord.FieldTID | perfrecord.FieldTime
		userState = origin | perfrecord.FieldRegsUser | perfrecord.FieldStackUser
	)
	use := func(kind *ringKind, software, fields uint64, lost string) *unix.PerfEventAttr {
		*kind = ringKind{attr: baseAttr(software), lost: lost, layout: perfrecord.Layout{Arch: arch.Host(), Fields: fields}}
		if fields&perfrecord.FieldRegsUser != 0 {
			kind.layout.RegsMask = perfrecord.RegsMask(arch.Host())
		}
		s.kinds = append(s.kinds, kind)
		return &kind.attr
	}

	attr := use(&s.samples, unix.PERF_COUNT_SW_CPU_CLOCK, userState|perfrecord.FieldPeriod, "samples")
	attr.Sample = uint64(s.config.Interval)
	if !s.trigger.isClock() {
		s.trigger.apply(attr, s.config.Interval)
	}
	if s.inKernel {
		attr.Bits &^= unix.PerfBitExcludeKernel
		if kallsyms.Visible() {
			attr.Bits = attr.Bits&^unix.PerfBitExcludeCallchainKernel | unix.PerfBitExcludeCallchainUser
			s.samples.layout.Fields |= perfrecord.FieldCallchain
		}
	}

	// A new mapping wakes us at once, so that its file is opened before it can be deleted.
	use(&s.sideband, unix.PERF_COUNT_SW_DUMMY, origin, "records of threads and mappings").Bits |=
		unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask
	s.sideband.wakeAt = everyRecord

	if !s.trigger.isClock() || s.config.NoWaits && s.inKernel {
		return
	}
	use(&s.switches, unix.PERF_COUNT_SW_DUMMY, origin, "context switches").Bits |= unix.PerfBitContextSwitch
	if s.watchesWaits() {
		bell := use(&s.bell, unix.PERF_COUNT_SW_DUMMY, 0, "")
		bell.Bits = bell.Bits&^unix.PerfBitSampleIDAll | unix.PerfBitContextSwitch
		s.bell.wakeAt = everyRecord
	}
	if s.inKernel {
		// These rings are small and wake nobody, which caps the cost of very frequent waits.
		attr := use(&s.leavings, unix.PERF_COUNT_SW_CONTEXT_SWITCHES, userState, "")
		attr.Bits = attr.Bits&^unix.PerfBitExcludeKernel | unix.PerfBitFreq
		attr.Sample = leavingRate
		s.leavings.wakeAt = never
	}
}

func (s *Sampler) watchesWaits() bool { return s.switches.attr.Size != 0 && !s.config.NoWaits }
