package rule

import "github.com/skink-profiler/skink/internal/base/addr"

// Source gives the rows for one binary. It is safe for concurrent use.
type Source interface {
	// Row fills in the row for a place. It returns ErrNotCovered, unwrapped, to pass.
	Row(at Place, row *Row) error
}

// Table is a Source that the toolchain wrote, and that so knows where functions are.
type Table interface {
	Source
	// FunctionAt returns the bounds of the entry that covers a.
	FunctionAt(a addr.File) (start addr.File, size uint64, ok bool)
	// Coverage reads the whole table. With an error, it describes the part that could be read.
	Coverage() (Coverage, error)
}

// Coverage sums up a Table.
type Coverage struct {
	Entries        int
	CoveredBytes   uint64
	HasSearchTable bool // a lookup needs no index built first
}
