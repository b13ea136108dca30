package gopcln

import (
	"iter"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// SPChanges yields the function's entry and each later address at which SPOffset changes.
func (f Func) SPChanges() iter.Seq[addr.File] { return f.changes(f.sp) }

// PlaceChanges yields, in no order, each address at which Frames may change.
func (f Func) PlaceChanges() iter.Seq[addr.File] { return f.changes(f.file, f.line, f.inlineIndex) }

func (f Func) changes(tables ...uint32) iter.Seq[addr.File] {
	return func(yield func(addr.File) bool) {
		for _, table := range tables {
			start := uint64(0)
			for r := f.runs(table); r.next(); start = r.end {
				if r.end > start && !yield(f.Entry+addr.File(start)) {
					return
				}
			}
		}
	}
}
