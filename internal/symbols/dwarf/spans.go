package dwarf

import (
	"cmp"
	"container/heap"
	"slices"
	"sort"
)

// span ties a value to the addresses from start up to, but without, end.
type span[T any] struct {
	start, end uint64
	value      T
}

// spans are sorted and do not overlap.
type spans[T any] []span[T]

func (s spans[T]) find(pc uint64) *span[T] {
	i := sort.Search(len(s), func(i int) bool { return s[i].end > pc })
	if i == len(s) || s[i].start > pc {
		return nil
	}
	return &s[i]
}

// flatten gives each address to the span that beats all others there. It reorders its input.
func flatten[T any](all []span[T], beats func(a, b T) bool) spans[T] {
	slices.SortFunc(all, func(a, b span[T]) int { return cmp.Compare(a.start, b.start) })
	flat := make(spans[T], 0, len(all))
	open := contenders[T]{beats: beats}
	var pc uint64
	var last *span[T]
	for len(all) > 0 || open.Len() > 0 {
		if open.Len() == 0 {
			pc = all[0].start
		}
		for ; len(all) > 0 && all[0].start <= pc; all = all[1:] {
			heap.Push(&open, &all[0])
		}
		best := open.spans[0]
		if best.end <= pc {
			heap.Pop(&open)
			continue
		}
		end := best.end
		if len(all) > 0 {
			end = min(end, all[0].start)
		}
		if best == last {
			flat[len(flat)-1].end = end
		} else {
			flat = append(flat, span[T]{pc, end, best.value})
		}
		pc, last = end, best
	}
	return flat
}

// contenders is a heap of the spans that have begun, with the best on top.
type contenders[T any] struct {
	spans []*span[T]
	beats func(a, b T) bool
}

func (h *contenders[T]) Len() int           { return len(h.spans) }
func (h *contenders[T]) Less(i, j int) bool { return h.beats(h.spans[i].value, h.spans[j].value) }
func (h *contenders[T]) Swap(i, j int)      { h.spans[i], h.spans[j] = h.spans[j], h.spans[i] }
func (h *contenders[T]) Push(s any)         { h.spans = append(h.spans, s.(*span[T])) }

func (h *contenders[T]) Pop() any {
	s := h.spans[len(h.spans)-1]
	h.spans = h.spans[:len(h.spans)-1]
	return s
}
