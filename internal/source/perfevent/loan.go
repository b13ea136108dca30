//go:build linux

package perfevent

import "github.com/skink-profiler/skink/internal/source/event"

// leastLoan is the size from which copying a stack costs more than reading it in place.
const leastLoan = 1 << 10

// loan is a sample's copy of a stack that is still in the ring, since a walk reads little of it.
// The reader's record has a hole in its place, so only a borrower's Unwind may read it.
type loan struct {
	stack, hole []byte // nil if there is no loan
	from        uint64 // where the record is in the ring
}

// recall fills the hole, after which the kernel may have the room.
func (l *loan) recall() {
	copy(l.hole, l.stack)
	*l = loan{}
}

// lentFor returns the bytes in the ring that stand for a snapshot's stack, or nil.
func (r *ring) lentFor(stack []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(stack) == 0 || r.loan.stack == nil || &stack[0] != &r.loan.hole[0] {
		return nil
	}
	return r.loan.stack[:len(stack)]
}

// borrower walks lent stacks in their rings.
type borrower struct {
	next   event.Stacks
	merger *merger
}

// lendTo puts a borrower before h.
func (m *merger) lendTo(h event.Handler) event.Handler {
	sink := event.SinkOf(h)
	sink.Stacks = borrower{sink.Stacks, m}
	return sink
}

// Unwind walks again if the loan was recalled meanwhile, since the kernel may have written over what was read.
func (b borrower) Unwind(s *event.Snapshot) *event.Stack {
	r, own := b.merger.visiting, s.Memory.Stack
	if r == nil {
		return b.next.Unwind(s)
	}
	if lent := r.lentFor(own); lent != nil {
		s.Memory.Stack = lent
		stack := b.next.Unwind(s)
		if s.Memory.Stack = own; r.lentFor(own) != nil {
			return stack
		}
	}
	return b.next.Unwind(s)
}
