package jit

import (
	"slices"
	"time"
)

// writes are times by which a log's writer had announced all that it held. No later entry
// disputes what ran before one. Each multiplies a profile's stacks, so they get rarer as they go on.
type writes struct {
	times []time.Duration // ascending
	last  time.Duration
	count int
	next  int // the count at which another is kept
}

// add takes the time of an entry.
func (w *writes) add(appeared Span) {
	if appeared.From == appeared.To || appeared.From <= w.last {
		return
	}
	const growth = 8 // the gaps are this fraction of the count
	if w.last, w.count = appeared.From, w.count+1; w.count >= w.next {
		w.times, w.next = append(w.times, w.last), w.count+w.count/growth
	}
}

// before returns the last one before a time.
func (w *writes) before(at time.Duration) time.Duration {
	if i, _ := slices.BinarySearch(w.times, at); i > 0 {
		return w.times[i-1]
	}
	return Always.From
}
