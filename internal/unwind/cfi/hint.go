package cfi

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// RowFrom is Row for a caller that has been told the FDE's offset, as __unwind_info tells it, so that
// no index need be built. It also returns the function's bounds. With a nil row it returns only those.
func (t *Table) RowFrom(offset uint64, a addr.File, row *rule.Row) (start addr.File, size uint64, err error) {
	f, err := t.readFDE(offset, nil)
	if err != nil || uint64(a-f.start) >= f.size {
		// An offset that is too large for its field is written as zero.
		if f, err = t.find(a); err != nil {
			return 0, 0, err
		}
	}
	if row != nil {
		err = t.execute(&f, a, row, nil)
	}
	return f.start, f.size, err
}
