package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
)

// Replay is one event of a Recording, ready to be played.
type Replay struct {
	Meta profile.Meta
	// NamesKernel says whether the kernel's frames can be named; if not, one frame stands for them all.
	// It is asked once, when the Facts are complete.
	NamesKernel func() bool

	recording   *Recording
	chosen      *attr
	handler     event.Handler
	queue       queue
	spare       []item // delivered samples, for their memory
	origin      time.Duration
	reached     time.Duration
	namesKernel *bool
}

// Replay chooses the event of that name, or the first if the name is empty.
func (r *Recording) Replay(eventName string) (*Replay, error) {
	chosen, err := r.attrs.choose(eventName)
	switch {
	case err != nil:
		return nil, err
	case r.inDirectory:
		return nil, errors.New("it is part of a recording with --threads; record without that flag")
	case chosen.kernelArch(r.Machine) == arch.Unknown:
		return nil, fmt.Errorf("it was recorded on %s; skink reads x86-64, i386, arm64 and ARM", r.Machine)
	}
	chosen.layout.Arch = chosen.kernelArch(r.Machine)
	meta := profile.Meta{
		Product: "perf.data", Start: r.Start, Interval: chosen.interval(), Measure: chosen.measure(), Sampler: profile.SamplerPerfRecord,
		OS: strings.TrimSpace("Linux " + r.Release + " " + r.Machine), CPU: r.CPU, CPUCount: r.CPUCount,
	}
	if r.Simpleperf {
		meta.Sampler = profile.SamplerSimpleperf
	}
	if i := slices.Index(r.Command, "--"); i >= 0 && i+1 < len(r.Command) {
		meta.Command, meta.Product = r.Command[i+1:], path.Base(r.Command[i+1])
	}
	return &Replay{Meta: meta, recording: r, chosen: chosen}, nil
}

// Run delivers the events, with times that count from the first. Damage ends it early, with a note.
func (p *Replay) Run(h event.Handler) {
	p.handler, p.queue = h, queue{deliver: p.deliver}
	err := p.recording.records.each(p.enqueue)
	p.queue.end()
	damage := p.recording.damage
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) && len(damage) == 0:
		damage = append(damage, "The recording is cut short; the profile has what came before the cut.")
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		damage = append(damage, fmt.Sprintf("The recording is corrupt (%v); the profile has what came before that.", err))
	}
	for _, note := range damage {
		h.Note(note)
	}
}

// FromMonotonic converts a reading of CLOCK_MONOTONIC to the events' time, if they were recorded by that clock.
func (p *Replay) FromMonotonic(reading time.Duration) (time.Duration, bool) {
	return reading - p.origin, p.chosen.monotonic && p.origin > 0
}

// Reached returns the time of the latest event so far.
func (p *Replay) Reached() time.Duration { return p.reached }

func (p *Replay) enqueue(record perfrecord.Record) error {
	switch kind := record.Type(); kind {
	case typeFinishedRound:
		p.queue.endRound()
	case perfrecord.TypeSample:
		if a := p.recording.attrs.of(record); a.kind == p.chosen.kind && a.config == p.chosen.config && a.layout.Fields == p.chosen.layout.Fields {
			p.enqueueSample(record)
		} else {
			p.handler.Note(fmt.Sprintf("The samples of %s were left out; --event chooses another event.", a.label()))
		}
	case perfrecord.TypeLost:
		p.handler.Lose("records that perf had no room for", record.Lost())
	case perfrecord.TypeMmap, perfrecord.TypeMmap2, perfrecord.TypeComm, perfrecord.TypeFork, perfrecord.TypeExit:
		it := item{time: p.queue.latest, data: bytes.Clone(record)}
		if a := p.recording.attrs.of(record); a.flags&flagSampleIDAll != 0 && a.layout.Fields&perfrecord.FieldTime != 0 {
			_, it.time = a.layout.Origin(record)
		}
		p.queue.add(it)
	default:
		return p.recording.describe(record)
	}
	return nil
}

func (p *Replay) enqueueSample(record perfrecord.Record) {
	var it item
	if n := len(p.spare); n > 0 {
		it, p.spare = p.spare[n-1], p.spare[:n-1]
	} else {
		it.sample = new(perfrecord.Sample)
	}
	s := it.sample
	if p.chosen.layout.Sample(record, s) != nil {
		p.handler.Lose("malformed records", 1)
		return
	}
	if len(s.Kernel) == 0 && record.InKernel() {
		s.Kernel = append(s.Kernel, s.IP)
	} else if len(s.Kernel)+len(s.Callers) == 0 {
		s.Callers = append(s.Callers, s.IP)
	}
	it.time, it.data = s.Time, append(it.data[:0], s.Memory.Stack...)
	s.Memory.Stack = it.data
	p.queue.add(it)
}

func (p *Replay) deliver(it *item) {
	// What perf made up for tasks that were there before it has a time of zero.
	if p.origin <= 0 {
		p.origin = it.time
	}
	at := min(max(it.time-p.origin, 0), math.MaxInt64/4)
	p.reached = max(p.reached, at)
	if it.sample != nil {
		p.deliverSample(it.sample, at)
		p.spare = append(p.spare, *it)
	} else if p.announce(it.data, at) != nil {
		p.handler.Lose("malformed records", 1)
	}
	p.handler.Advance(at)
}

func (p *Replay) deliverSample(s *perfrecord.Sample, at time.Duration) {
	if s.TID <= 0 && p.chosen.layout.Fields&perfrecord.FieldTID != 0 {
		return // an idle CPU
	}
	sample := event.Sample{Time: at, Task: s.Task}
	sample.Weight, sample.Count = p.chosen.weight(s.Period)
	if len(s.Kernel) > 0 && p.namesKernel == nil {
		p.namesKernel = new(p.NamesKernel != nil && p.NamesKernel())
	}
	if len(s.Kernel) > 0 && !*p.namesKernel {
		s.Kernel, sample.Leaf = s.Kernel[:0], event.Kernel
	}
	if p.recording.Simpleperf {
		for i := 1; i < len(s.Callers); i++ {
			s.Callers[i]++ // simpleperf has already moved them back into their calls
		}
	}
	if p.chosen.layout.Fields&perfrecord.FieldStackUser == 0 && len(s.Callers) > 0 {
		s.Arch = arch.Unknown // registers with no stack lead nowhere
	}
	s.Taken = max(at, 1)
	sample.Stack = p.handler.Unwind(&s.Snapshot)
	p.handler.Sample(sample)
}

func (p *Replay) announce(record perfrecord.Record, at time.Duration) error {
	if kind := record.Type(); kind != perfrecord.TypeMmap && kind != perfrecord.TypeMmap2 {
		return perfrecord.Announce(p.handler, record, at)
	}
	facts := &p.recording.Facts
	m, executable, err := record.Map(at)
	switch {
	case err != nil:
	case strings.HasPrefix(m.Path, kernelPath):
		facts.KernelText = addr.Runtime(m.Offset)
		if len(m.BuildID) > 0 {
			facts.buildIDs[kernelPath] = m.BuildID
		}
	case record.InKernel():
	case executable || m.Start < m.End && facts.Symbols.files[m.Path] != nil && isDex(m.Path):
		if len(m.BuildID) == 0 {
			m.BuildID = facts.buildIDOf(&m)
		}
		p.handler.Map(&m)
	}
	return err
}

// isDex tells the files whose bytecode simpleperf reports as frames, though it is not mapped as code.
func isDex(name string) bool {
	return slices.Contains([]string{".dex", ".vdex", ".jar", ".apk"}, path.Ext(name))
}
