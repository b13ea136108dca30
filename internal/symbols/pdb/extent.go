package pdb

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// extent is the addresses from start up to, but without, end.
type extent struct{ start, end addr.Rel }

// extentAt returns an empty extent if the addresses do not fit in an image.
func extentAt(start uint64, size uint32) extent {
	if start+uint64(size) > math.MaxUint32 {
		return extent{}
	}
	return extent{addr.Rel(start), addr.Rel(start) + addr.Rel(size)}
}

func (e extent) bounds() extent        { return e }
func (e extent) size() uint32          { return uint32(e.end - e.start) }
func (e extent) empty() bool           { return e.end <= e.start }
func (e extent) holds(a addr.Rel) bool { return e.start <= a && a < e.end }
func (e extent) clip(to extent) extent { return extent{max(e.start, to.start), min(e.end, to.end)} }

// placed is anything that embeds an extent.
type placed interface{ bounds() extent }

// arrange sorts items for find. Of those that start at one address, as folded functions do, the first stays.
func arrange[T placed](items []T) []T {
	items = slices.DeleteFunc(items, func(item T) bool { return item.bounds().empty() })
	byStart := func(a, b T) int { return cmp.Compare(a.bounds().start, b.bounds().start) }
	if !slices.IsSortedFunc(items, byStart) {
		slices.SortStableFunc(items, byStart)
	}
	return slices.CompactFunc(items, func(a, b T) bool { return byStart(a, b) == 0 })
}

func countUpTo[T placed](items []T, a addr.Rel) int {
	return sort.Search(len(items), func(i int) bool { return items[i].bounds().start > a })
}

// find returns the last item that starts at or before a, if it holds a.
func find[T placed](items []T, a addr.Rel) *T {
	if i := countUpTo(items, a) - 1; i >= 0 && items[i].bounds().holds(a) {
		return &items[i]
	}
	return nil
}

// gap returns the room between the items around a, which none of them holds.
func gap[T placed](items []T, a addr.Rel) extent {
	room, i := extent{end: math.MaxUint32}, countUpTo(items, a)
	if i > 0 {
		room.start = items[i-1].bounds().end
	}
	if i < len(items) {
		room.end = items[i].bounds().start
	}
	return room
}

func addBounds[T placed](items []T, add func(addr.Rel)) {
	for _, item := range items {
		add(item.bounds().start)
		add(item.bounds().end)
	}
}
