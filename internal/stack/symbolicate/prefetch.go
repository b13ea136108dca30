package symbolicate

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
)

// Prefetcher looks addresses up while the recording runs, so that little is left to do at its end.
type Prefetcher struct {
	batch   []lookup
	waiting map[*module.Module][]lookup // for their downloads, which must not hold the others up
	batches chan []lookup
	stopped atomic.Bool

	began time.Time
	due   time.Duration // of the next batch, from then
}

type lookup struct {
	module  *module.Module
	address addr.Rel
}

// StartPrefetcher returns a Prefetcher, which serves one goroutine. A nil one does nothing.
func StartPrefetcher() *Prefetcher {
	p := &Prefetcher{waiting: map[*module.Module][]lookup{}, batches: make(chan []lookup, 1), began: time.Now()}
	go p.work()
	return p
}

// Add asks for an address in a module, which may be nil.
func (p *Prefetcher) Add(m *module.Module, a addr.Rel) {
	switch {
	case p == nil || m == nil:
	case m.Fetch():
		p.batch = append(p.batch, lookup{m, a})
	default:
		p.waiting[m] = append(p.waiting[m], lookup{m, a})
	}
}

// Flush hands the addresses over, unless the worker is behind. Waking it costs more than
// a few lookups do, so the batches grow with the recording, and so does the wait that it can bear.
func (p *Prefetcher) Flush() {
	const longestPause = 500 * time.Millisecond
	if p == nil || time.Since(p.began) < p.due {
		return
	}
	age := time.Since(p.began)
	for m, lookups := range p.waiting {
		if m.Fetch() {
			p.batch = append(p.batch, lookups...)
			delete(p.waiting, m)
		}
	}
	if len(p.batch) == 0 {
		return
	}
	select {
	case p.batches <- p.batch:
		p.batch, p.due = nil, age+min(age/8, longestPause)
	default:
	}
}

// Stop ends the look-ups.
func (p *Prefetcher) Stop() {
	if p != nil {
		p.stopped.Store(true)
		close(p.batches)
	}
}

func (p *Prefetcher) work() {
	runtime.LockOSThread() // and never unlocked, since the thread's priority cannot be raised again
	yieldToTarget()
	for batch := range p.batches {
		slices.SortFunc(batch, func(a, b lookup) int { return cmp.Compare(a.address, b.address) }) // neighbours share their tables
		for _, l := range batch {
			if p.stopped.Load() {
				return
			}
			_ = object.Guard(func() { l.module.Prefetch(l.address) }) // the final pass meets the fault again, and reports it
		}
	}
}
