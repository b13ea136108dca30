package symbols

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// Limits on one lookup's work. Only folded identical functions come near the first, and any of their names will do.
const (
	maxAliases = 256
	maxNesting = 64
)

// Indexes of a table's sources.
const (
	fromExports = iota
	fromSymbols
)

// table is the code symbols of a module's tables, in order of address.
type table struct {
	sources [2]object.SymbolTable
	entries []entry
}

// entry holds no pointer and no name, so that a million of them sort quickly and cost the collector nothing.
type entry struct {
	start  addr.File
	size   uint32
	source uint32
	index  uint32
	outer  int32 // the nearest entry that starts before this one and reaches its start, or -1
}

func (e entry) covers(a addr.File) bool { return uint64(a-e.start) < uint64(e.size) }

// newTable merges the two tables, of which either may be nil, with some entries of the caller's.
func newTable(exports, symbols object.SymbolTable, extra []entry) *table {
	t := &table{sources: [...]object.SymbolTable{fromExports: exports, fromSymbols: symbols}, entries: extra}
	for i, source := range t.sources {
		if source == nil {
			continue
		}
		for index, s := range source.Code() {
			size := min(s.Size, uint64(s.Limit-s.Addr), math.MaxUint32)
			if len(t.entries) == cap(t.entries) { // append would grow it by a quarter, and leave four times its size as garbage
				t.entries = slices.Grow(t.entries, len(t.entries))
			}
			t.entries = append(t.entries, entry{start: s.Addr, size: uint32(size), source: uint32(i), index: index})
		}
	}
	// The last of a run of aliases is the largest, and stands for them all.
	slices.SortFunc(t.entries, func(a, b entry) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Compare(a.size, b.size)
	})
	for i := range t.entries {
		e, outer := &t.entries[i], int32(i-1)
		if i > 0 && t.entries[outer].start == e.start {
			outer = t.entries[outer].outer
		}
		for outer >= 0 && !t.entries[outer].covers(e.start) {
			outer = t.entries[outer].outer
		}
		e.outer = outer
	}
	return t
}

// before returns the last entry that starts at or before a, or -1.
func (t *table) before(a addr.File) int {
	return sort.Search(len(t.entries), func(i int) bool { return t.entries[i].start > a }) - 1
}

// at returns the last entry that starts at a, or -1.
func (t *table) at(a addr.File) int {
	if i := t.before(a); i >= 0 && t.entries[i].start == a {
		return i
	}
	return -1
}

// covering returns the innermost entry whose size takes in a, or -1.
func (t *table) covering(a addr.File) int {
	for i, depth := t.before(a), 0; i >= 0 && depth < maxNesting; i, depth = int(t.entries[i].outer), depth+1 {
		if t.entries[i].covers(a) {
			return i
		}
	}
	return -1
}

func (t *table) symbol(i int) object.Symbol {
	e := t.entries[i]
	return t.sources[e.source].Symbol(e.index)
}

// limit returns where the next symbol starts or the section ends.
func (t *table) limit(i int) addr.File {
	limit := t.symbol(i).Limit
	if i+1 < len(t.entries) {
		limit = min(limit, t.entries[i+1].start)
	}
	return limit
}

// aliases returns the symbols that start where entry i does, less those that end before a.
func (t *table) aliases(i int, a addr.File) []alias {
	var aliases []alias
	for j := i; j >= 0 && i-j < maxAliases && t.entries[j].start == t.entries[i].start; j-- {
		if e := t.entries[j]; e.size == 0 || e.covers(a) {
			name, obsolete := t.sources[e.source].Name(e.index)
			aliases = append(aliases, alias{t.symbol(j), name, obsolete, e.source == fromExports})
		}
	}
	return aliases
}
