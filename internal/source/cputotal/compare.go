package cputotal

import (
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	// A difference is worth a row in the profile from this length, and from one part in leastShare of the process's time.
	leastMissing = 5 * time.Millisecond
	leastShare   = 100
	// Missing time is spread out in pieces of this length, so that a range of time gets its part.
	pieceLength = 5 * time.Millisecond
	mostPieces  = 200
)

// compare reports what the last reading has beyond the samples. pending is the part of it that may yet be reported.
func (t *Totals) compare(now time.Duration, pending func(*account) time.Duration) {
	// Children's time is judged as a whole too, since an orphan's can turn up in any ancestor.
	unexplained := -t.stray
	for _, a := range t.accounts {
		if a.gone && !a.ended {
			unexplained -= pending(a)
			t.end(a)
		}
	}
	for _, a := range t.ended {
		if !a.closed && a.heir() != nil {
			t.report(a, now, a.charged.own-a.reported.own-pending(a), 0)
			t.close(a)
		}
	}
	t.returnStolen(now)
	t.readAt = 0
	for _, a := range t.accounts {
		unexplained += a.charged.children - a.reported.children
	}
	for _, a := range t.accounts {
		own := a.charged.own - a.reported.own
		children := max(min(a.charged.children-a.reported.children, unexplained), 0)
		if a.final { // rusage does not tell the two apart
			own, children = own+a.charged.children-a.reported.children, 0
		}
		if !a.isWorthReporting(own + children) { // asking what is pending costs more
			a.short.reserve(0)
			continue
		}
		if own -= pending(a); !a.ended {
			reserved := a.short.reserve(own + children)
			ofChildren := min(reserved, children)
			own, children, unexplained = own-(reserved-ofChildren), children-ofChildren, unexplained-ofChildren
		}
		unexplained -= t.report(a, now, own, children)
	}
	t.closeEnded()
}

func (a *account) isWorthReporting(missing time.Duration) bool {
	return missing >= leastMissing && (a.hasRow || missing >= a.surplus.sampled.own/leastShare)
}

// report passes on a process's missing time, and returns the part that was its children's. Samples that
// weighed too much make own negative.
func (t *Totals) report(a *account, now, own, children time.Duration) time.Duration {
	missing := own + children
	if !a.isWorthReporting(missing) {
		return 0
	}
	a.hasRow = true
	a.reported.own += own
	a.reported.children += children
	t.spread(a, now, missing)
	return children
}

// spread lays time out over the recent past, in which it was most likely used. No piece reaches back into a pause.
func (t *Totals) spread(a *account, now, missing time.Duration) {
	span := max(min(readingPeriod, now-max(a.opened, t.rebasedAt)), pieceLength)
	length := min(max(missing/mostPieces, pieceLength), span)
	pieces := (missing + length - 1) / length
	for left := pieces; left > 0; left-- {
		weight := missing / left
		missing -= weight
		at := now - (span-length)*(left-1)/pieces
		t.next.Sample(event.Sample{Time: at, Task: event.RestOf(a.pid), Weight: weight, Leaf: event.Unsampled})
	}
}
