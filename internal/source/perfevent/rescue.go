//go:build linux

package perfevent

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/source/event"
)

// rescuer empties the rings into their backlogs while the reader is held up: by code
// analysis, a large binary, a slow disk or a busy CPU. It sleeps on a timer that
// the reader keeps putting off, so it never wakes while the reader keeps up.
type rescuer struct {
	*merger
	stacks, others chunkPool

	patience time.Duration // how late the reader may be, and the time between two rescues
	timer    int
	due      time.Duration // when the timer expires; the reader's
	alarm    *alarm
	stopped  atomic.Bool
	done     chan struct{}
}

func newRescuer(m *merger) *rescuer {
	return &rescuer{merger: m, stacks: chunkPool{left: maxStackChunks}, others: chunkPool{left: maxOtherChunks}}
}

// startRescuer looks after rings that a busy CPU fills in span.
func startRescuer(m *merger, span time.Duration) (*rescuer, error) {
	r := newRescuer(m)
	r.patience, r.done = min(max(span/8, 500*time.Microsecond), 5*time.Millisecond), make(chan struct{})
	var err error
	if r.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK); err != nil {
		return nil, fmt.Errorf("timerfd_create: %w", err)
	}
	if r.alarm, err = newAlarm(); err != nil {
		_ = unix.Close(r.timer)
		return nil, err
	}
	r.alarm.watch(r.timer)
	r.expectLook(0)
	// Or else it would queue behind the very goroutines that are slow, for 10 ms each.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	go r.run()
	return r, nil
}

// expectLook says when the reader means to have read the rings again.
func (r *rescuer) expectLook(within time.Duration) {
	now := event.Now()
	if due := now + within + r.patience; (due - r.due).Abs() > r.patience/2 {
		r.due = due
		times := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(due - now)), Interval: unix.NsecToTimespec(int64(r.patience))}
		_ = unix.TimerfdSettime(r.timer, 0, &times, nil) // it has no way to fail with these
	}
}

func (r *rescuer) stop() {
	r.stopped.Store(true)
	r.alarm.press()
	<-r.done
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) - 1)
	r.alarm.close()
	_ = unix.Close(r.timer)
}

func (r *rescuer) run() {
	defer close(r.done)
	runtime.LockOSThread() // and never unlocked, so that no other goroutine gets its priority
	runPromptly()
	var expiries [8]byte
	for !r.stopped.Load() {
		r.alarm.sleep(time.Hour)
		if n, _ := unix.Read(r.timer, expiries[:]); n > 0 {
			r.rescue()
		}
	}
}

// runPromptly has the calling thread get a CPU soon after it wakes. Any user may ask for
// a short slice, which does that from Linux 6.12 on, and some may raise its priority too.
func runPromptly() {
	const raised, slice = -10, 500 * time.Microsecond
	attr, err := unix.SchedGetAttr(0, 0)
	if err != nil || attr.Policy != unix.SCHED_NORMAL {
		return
	}
	for _, nice := range []int32{min(raised, attr.Nice), attr.Nice} {
		if unix.SchedSetAttr(0, &unix.SchedAttr{Flags: unix.SCHED_FLAG_RESET_ON_FORK, Nice: nice, Runtime: uint64(slice)}, 0) == nil {
			return
		}
	}
}

func (r *rescuer) rescue() {
	for _, ring := range r.rings {
		for head, more := ring.kernelHead(), ring.kind.lost != ""; more; {
			more = r.rescueBatch(ring, head)
		}
	}
}

// rescueBatch reports whether there may be more to move. What finds no room stays
// in the ring, so that the kernel is the only one to drop records, and counts them.
func (r *rescuer) rescueBatch(ring *ring, head uint64) bool {
	const enough = chunkSize - 1<<16 // the largest record still fits
	ring.mu.Lock()
	defer ring.mu.Unlock()
	if ring.tail >= head {
		return false
	}
	if n := len(ring.backlog); n == 0 || len(ring.backlog[n-1].records) >= enough || ring.backlog[n-1].gapUntil != 0 {
		pool := &r.others
		if ring.kind.stackCopy > 0 {
			pool = &r.stacks
		}
		chunk := pool.get()
		if chunk == nil {
			return false
		}
		ring.backlog = append(ring.backlog, batch{records: chunk, pool: pool})
	}
	last := &ring.backlog[len(ring.backlog)-1]
	before := len(last.records)
	ring.loan.recall()
	ring.move(last, head, enough, false)
	r.ahead.note(&ring.kind.layout, last.records[before:])
	return true
}
