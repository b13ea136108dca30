//go:build linux

package tracer

import (
	"sync"
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
)

// Exposure says whether the threads of one process may be woken for a signal that it ignores. Their stops share it.
//
// The kernel drops such a signal, unless the thread that it is sent to is traced. While that one
// is stopped, another is woken instead, whose call is cut short. So the others stay traced too, with
// a stop at the end of each call, in which that is repaired. The zero value is ready.
type Exposure struct {
	mu    sync.Mutex
	count int // of traced threads that such signals are sent to
	until time.Duration
}

// renew adds to the count, and says that such a thread has just stopped or is about to.
func (e *Exposure) renew(added int) {
	// One that sleeps takes most signals itself, so after this long the threads that have shown no fragile call run freely again.
	const lapse = 50 * time.Millisecond
	e.mu.Lock()
	defer e.mu.Unlock()
	e.count, e.until = e.count+added, event.Now()+lapse
}

func (e *Exposure) isOver() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.count == 0
}

func (e *Exposure) covers(t *tracee) bool { return !e.unlessItCovers(t, func() {}) }

// unlessItCovers calls release, and reports true, if t is not exposed. No exposure begins meanwhile.
func (e *Exposure) unlessItCovers(t *tracee, release func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.count > 0 && !t.addressed && (t.Fragile || event.Now() < e.until) {
		return false
	}
	release()
	return true
}
