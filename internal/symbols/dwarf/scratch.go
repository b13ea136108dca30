package dwarf

import "sync"

// scratch lends out slices to grow. The inflated sections make the heap so
// large that garbage is seldom collected, so it would add to the peak.
type scratch[T any] struct{ pool sync.Pool }

var (
	offsetScratch scratch[uint64]
	callScratch   scratch[call]
	codeScratch   scratch[span[uint64]]
	inlineScratch scratch[span[uint32]]
	runScratch    scratch[span[row]]
)

func (s *scratch[T]) get() []T {
	if slice, ok := s.pool.Get().(*[]T); ok {
		return (*slice)[:0]
	}
	return nil
}

func (s *scratch[T]) put(slice *[]T) { s.pool.Put(slice) }
