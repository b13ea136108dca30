package cfi

import (
	"iter"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Functions implements rule.Lister.
func (t *Table) Functions() iter.Seq2[addr.File, uint64] {
	return func(yield func(addr.File, uint64) bool) {
		cies := cieCache{}
		for i := range t.count() {
			if f, err := t.readFDE(t.entry(i).offset, cies); err == nil && f.size > 0 && !yield(f.start, f.size) {
				return
			}
		}
	}
}

// Rows implements rule.Lister.
func (t *Table) Rows(start addr.File, visit func(addr.File, *rule.Row)) {
	var row rule.Row
	f, err := t.find(start)
	if err != nil {
		visit(start, &row)
		return
	}
	// next is the first address whose row has not been visited.
	next, end := start, f.start+addr.File(f.size)
	err = t.execute(&f, end-1, &row, func(ended rule.Row, until addr.File) {
		if until > next {
			row = ended
			visit(next, &row)
			next = until
		}
	})
	if err != nil {
		row = rule.Row{}
	}
	if next < end {
		visit(next, &row)
	}
}
