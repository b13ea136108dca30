package rule

import (
	"iter"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// Lister is a Table whose rows hold at every instruction, and can be read in order.
type Lister interface {
	// Functions yields the start and size of each entry that can be read, in order of address.
	Functions() iter.Seq2[addr.File, uint64]
	// Rows visits the rows of the function that starts at start, each with its first address.
	// Where the table is damaged or has no rule, it visits the zero Row.
	Rows(start addr.File, visit func(at addr.File, row *Row))
}
