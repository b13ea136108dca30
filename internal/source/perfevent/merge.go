//go:build linux

package perfevent

import (
	"container/heap"
	"time"
)

// merger reads many rings as one stream in order of time.
type merger struct {
	rings    []*ring
	pending  ringHeap
	ahead    lookahead
	visiting *ring
}

// drain visits the records from before a time that has already passed.
//
// Whatever such a record depends on, such as the mapping of the code in a
// sample, was published before the record's time, on whichever CPU. So it is
// among the records seen here, and no delay for stragglers is needed.
//
// overflowed is called for a ring that is found full, before any record from its gap's time is visited.
func (m *merger) drain(before time.Duration, visit, overflowed func(*ring)) {
	report := func(r *ring) {
		if r.gapIsNew {
			r.gapIsNew = false
			overflowed(r)
		}
	}
	m.pending = m.pending[:0]
	for _, r := range m.rings {
		if r.refresh(); r.peek() && r.time < before {
			m.pending = append(m.pending, r)
		}
		report(r)
	}
	heap.Init(&m.pending)
	for len(m.pending) > 0 {
		m.ahead.deliver()
		r := m.pending[0]
		m.visiting = r
		visit(r)
		m.visiting = nil
		if r.pop(); r.peek() && r.time < before {
			heap.Fix(&m.pending, 0)
		} else {
			heap.Pop(&m.pending)
		}
		report(r)
	}
}

type ringHeap []*ring

func (h ringHeap) Len() int           { return len(h) }
func (h ringHeap) Less(i, j int) bool { return h[i].time < h[j].time }
func (h ringHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *ringHeap) Push(r any)        { *h = append(*h, r.(*ring)) }
func (h *ringHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
