package unwind

import (
	"cmp"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Function is an entry of one of a module's tables.
type Function struct {
	Start addr.File
	Size  uint64
	Table rule.Lister
}

// End returns the address after the function's last.
func (f Function) End() addr.File { return f.Start + addr.File(f.Size) }

// Functions lists, in order of address, the entries of the tables that can be
// listed. Of entries that overlap, it keeps the one that a walk would follow.
func (m *Module) Functions() []Function {
	var all []Function
	for _, s := range m.sources {
		rows, _ := s.open()
		table, ok := rows.(rule.Lister)
		if !ok {
			continue
		}
		better, last := all, addr.File(0)
		for start, size := range table.Functions() {
			f := Function{start, size, table}
			i := sort.Search(len(better), func(i int) bool { return better[i].End() > start })
			if start >= last && f.End() > start && (i == len(better) || better[i].Start >= f.End()) {
				all, last = append(all, f), f.End()
			}
		}
		slices.SortFunc(all, func(a, b Function) int { return cmp.Compare(a.Start, b.Start) })
	}
	return all
}
