package stack

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/unwind"
)

const cacheLine = 64

// trails remembers where the latest walks of some threads found their return addresses.
//
// Another CPU wrote the copy of a stack, so each frame is a cache miss, and a walk takes them one
// after the other. A thread's outer frames seldom move, and their lines can be fetched all at once.
type trails struct {
	byTID [64][]addr.Runtime // a clash only makes for a bad guess
	sum   byte               // keeps the loads from being optimised away
}

func (t *trails) of(tid int) *[]addr.Runtime { return &t.byTID[uint(tid)%uint(len(t.byTID))] }

func (t *trails) warm(s *event.Snapshot) {
	stack, start, sum := s.Memory.Stack, s.Memory.Start, byte(0)
	for _, a := range *t.of(s.TID) {
		if at := uint64(a - start); at < uint64(len(stack)) {
			sum += stack[at]
		}
	}
	t.sum = sum
}

func (t *trails) keep(s *event.Snapshot, walked []unwind.Frame) {
	const most = 256
	trail, last := (*t.of(s.TID))[:0], addr.Runtime(0)
	for i := range walked[:min(len(walked), most)] {
		if slot := walked[i].SP - 1; slot-last >= cacheLine/2 {
			trail, last = append(trail, slot), slot
		}
	}
	*t.of(s.TID) = trail
}
