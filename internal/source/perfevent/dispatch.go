//go:build linux

package perfevent

import (
	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
)

// dispatcher turns the rings' records into events.
type dispatcher struct {
	*Sampler
	handler event.Handler
	sample  perfrecord.Sample
	lost    map[*ringKind]int64
	// The processes whose mappings were read from /proc since sideband records
	// were last lost; nil while none were.
	refreshed map[int]bool
}

func newDispatcher(s *Sampler, h event.Handler) *dispatcher {
	return &dispatcher{Sampler: s, handler: h, lost: map[*ringKind]int64{}}
}

// catchUp delivers everything that has happened so far.
func (d *dispatcher) catchUp() {
	now := event.Now()
	d.drain(now, d.dispatch)
	d.handler.Advance(now)
}

// finish delivers the last records. The kernel reports a loss in the ring only
// when a later record fits, so the events are asked for the rest.
func (d *dispatcher) finish() {
	total := map[*ringKind]int64{}
	for _, c := range d.counters {
		total[c.ring.kind] += c.lost()
	}
	d.catchUp()
	for kind, count := range total {
		d.lose(kind, count-d.lost[kind])
	}
}

func (d *dispatcher) dispatch(r *ring) {
	var err error
	switch r.record.Type() {
	case perfrecord.TypeSample:
		if err = r.kind.layout.Sample(r.record, &d.sample); err == nil {
			d.tick(&d.sample)
		}
	case perfrecord.TypeLost, perfrecord.TypeLostSamples:
		d.lose(r.kind, r.record.Lost())
	case perfrecord.TypeThrottle:
		d.handler.Lose("stretches in which the kernel throttled sampling", 1)
		d.handler.Note("The kernel throttled sampling. Lower --rate, or raise kernel.perf_event_max_sample_rate.")
	default:
		err = perfrecord.Announce(d.handler, r.record, r.time)
	}
	if err != nil {
		d.handler.Lose("malformed records", 1)
	}
}

func (d *dispatcher) tick(s *perfrecord.Sample) {
	if d.refreshed != nil && !d.refreshed[s.PID] {
		d.refreshed[s.PID] = true
		procfs.AnnounceMaps(d.handler, s.Time, s.PID)
	}
	d.handler.Sample(event.Sample{Time: s.Time, Task: s.Task, Weight: d.config.Interval, Stack: d.handler.Unwind(&s.Snapshot)})
}

func (d *dispatcher) lose(kind *ringKind, count int64) {
	if count <= 0 {
		return
	}
	d.lost[kind] += count
	d.handler.Lose(kind.lost, count)
	d.handler.Note("The kernel's buffers overflowed before skink could read them. Lower --rate, or raise `ulimit -l` for larger buffers.")
	if kind == &d.sideband {
		d.refreshed = map[int]bool{}
	}
}
