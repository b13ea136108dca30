package jit

import (
	"slices"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// minCompacted is the size of a log from which compacting it pays.
const minCompacted = 4096

// Compact forgets code that had been wholly replaced by a time. Neither t nor a table that
// was forked from it may need an earlier one. It works only if a log has doubled since the last time.
func (t *Table) Compact(by time.Duration) {
	t.dumped.compact(by)
	t.mapped.compact(by)
}

// Ancestors yields the tables that t was forked from, each with the time at which t needs it.
func (t *Table) Ancestors(yield func(*Table, time.Duration) bool) {
	for t.parent != nil && yield(t.parent, t.forked) {
		t = t.parent
	}
}

func (l *log) compact(by time.Duration) {
	if l.count < max(2*l.compacted, minCompacted) {
		return
	}
	for at, list := range l.cells {
		for _, c := range list {
			if at == cellOf(at.level, c.Start) && l.isReplaced(c, by) {
				c.replaced = true
				l.count--
			}
		}
	}
	for at, list := range l.cells {
		if l.cells[at] = slices.DeleteFunc(list, func(c *Code) bool { return c.replaced }); len(l.cells[at]) == 0 {
			delete(l.cells, at)
		}
	}
	l.compacted = l.count
}

func (l *log) isReplaced(c *Code, by time.Duration) bool {
	for a := c.Start; a < c.End; {
		end := l.coverOf(c, a, by)
		if end == 0 {
			return false
		}
		a = end
	}
	return true
}

// coverOf returns the end of later code that lay at a by a time, or 0.
func (l *log) coverOf(c *Code, a addr.Runtime, by time.Duration) addr.Runtime {
	for level := uint8(0); l.levels>>level != 0; level++ {
		for _, later := range slices.Backward(l.cells[cellOf(level, a)]) {
			if !c.before(later) {
				break
			}
			if later.holds(a) && later.appeared.To < by {
				return later.End
			}
		}
	}
	return 0
}
