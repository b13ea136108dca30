package record

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/stack/jit"
)

const (
	// MinEvery is the shortest interval that can be delivered.
	MinEvery = time.Second
	// An interval is cut off this long after its end. By then the sources have charged
	// the waits that span the end, and the threads that exited before it are forgotten.
	settling = exitGrace + 200*time.Millisecond
	// backlog is how many intervals may wait for their names. The end of a recording adds up to closing more.
	backlog, closing = 2, 2 + int(settling/MinEvery)
	// Kernel modules and BPF programs come and go.
	kernelSymbolsLife = 5 * time.Minute
	// If something else fills the memory, debug information would be parsed for every interval.
	sheddingSpacing = time.Minute
)

// intervals hands a recording over piece by piece. Its times are the profile's.
type intervals struct {
	from       time.Duration // where the next piece starts
	kernelRead time.Duration
	shed       time.Duration // when debug information was last let go
	queue      chan interval
	unsettled  []*ticket // of the intervals that were queued
	done       chan struct{}
	missed     func(samples int)
}

type interval struct {
	*Recorder
	giveBack func()
	from     time.Duration
}

// ticket settles whether an interval counts as delivered or as missed: whoever takes it first decides.
type ticket struct {
	samples int
	taken   atomic.Bool
}

func (t *ticket) take() bool { return !t.taken.Swap(true) }

// Claim is for Deliver to call before it passes an interval on. It reports false if Flush has counted it as missed.
func (r *Recorder) Claim() bool { return r.ticket.take() }

// startIntervals returns nil for a recording that is kept in one piece.
func startIntervals(o Options) *intervals {
	if o.Every == 0 {
		return nil
	}
	v := &intervals{queue: make(chan interval, backlog+closing), done: make(chan struct{}), missed: o.Missed}
	go func() {
		defer close(v.done)
		for next := range v.queue {
			if !next.ticket.taken.Load() {
				next.profile.DropEnded(next.from)
				next.profile.StartAt(next.from)
				o.Deliver(next.Recorder)
				next.ticket.take()
			}
			next.giveBack()
		}
	}()
	return v
}

// update reports whether it has cut an interval off. After skink has stood still, that is a longer one.
func (v *intervals) update(r *Recorder, every time.Duration) bool {
	length := (r.profile.Meta.Duration - settling - v.from).Truncate(every)
	if length <= 0 {
		return false
	}
	if v.from-v.kernelRead >= kernelSymbolsLife {
		v.kernelRead = v.from
		r.forgetKernelSymbols()
	}
	if now := r.profile.Meta.Duration; now-v.shed >= sheddingSpacing && memoryIsShort() {
		v.shed = now
		r.binaries.Shed()
	}
	v.cut(r, v.from+length, backlog)
	r.release(v.from)
	return true
}

// cut takes the samples up to a time out of r. They are dropped if room intervals are waiting already.
func (v *intervals) cut(r *Recorder, to time.Duration, room int) {
	r.followWallClock()
	part := r.profile.SplitOff(to)
	next, samples := interval{from: v.from}, countSamples(part)
	v.from = to
	switch {
	case samples == 0:
	case len(v.queue) >= room:
		v.missed(samples)
	default:
		r.profile.Meta.Quality = profile.NewQuality()
		next.Recorder, next.giveBack = r.lend(part)
		next.ticket = &ticket{samples: samples}
		v.unsettled = append(slices.DeleteFunc(v.unsettled, func(t *ticket) bool { return t.taken.Load() }), next.ticket)
		v.queue <- next
	}
}

func countSamples(p *profile.Profile) (n int) {
	for _, process := range p.Processes {
		for _, t := range process.Threads {
			n += t.Samples.Len()
		}
	}
	return n
}

// finish cuts up what is left.
func (v *intervals) finish(r *Recorder, every time.Duration) {
	r.places.Each((*jit.Process).End)
	for end := r.profile.Meta.Duration; v.from < end; {
		v.cut(r, min(v.from+every, end), cap(v.queue))
	}
	close(v.queue)
}

// flush waits for the deliveries. Those that outlast ctx count as missed.
func (v *intervals) flush(ctx context.Context) {
	if v == nil {
		return
	}
	select {
	case <-v.done:
	case <-ctx.Done():
		for _, t := range v.unsettled {
			if t.take() {
				v.missed(t.samples)
			}
		}
	}
}
