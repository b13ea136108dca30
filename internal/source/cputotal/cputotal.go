// Package cputotal keeps a recording's CPU time equal to what the kernel charged.
//
// Every live source misses some: the end of a task, or a whole task that was
// too short to be seen. The kernel still counts it, in the process's CPU clock
// and then in the times of whoever waits for that process. This package
// compares those totals with the samples, and reports the difference. Where it
// cannot tell whether some time was reported already, it leaves that time out.
package cputotal

import (
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	readingPeriod = 250 * time.Millisecond
	// Reading takes at most one part in this many of the time.
	readingShare = 200
	// A source has this long to announce the tasks that a reading includes.
	announcementLag = 50 * time.Millisecond
	// A parent mostly waits for a child within this time of its end.
	reapingLag = 5 * time.Millisecond
)

// Config describes the source.
type Config struct {
	// Command is the process that was launched, if any. All of its time belongs to the recording.
	Command int
	// Pending returns at least the CPU time that a living thread has used, and
	// that the source has yet to report. It may be nil if the source holds none back.
	Pending func(event.Task) time.Duration
	Paused  bool // at the start
}

// Totals stands before an event.Handler, and adds samples on event.RestOf a process.
//
// A process counts from its birth if its Fork names a parent thread, and otherwise from its announcement.
type Totals struct {
	next   event.Sink
	config Config
	kernel kernel

	accounts map[int]*account // by PID
	ended    []*account       // in order of their ends, until the next comparison
	// stray is the time reported for processes with no account, which some parent's total may include.
	stray time.Duration

	paused      bool
	advanced    bool
	needsRebase bool
	rebasedAt   time.Duration
	readAt      time.Duration // zero unless a reading waits for the events to pass it
	readFrom    time.Duration // when that began
	nextReading time.Duration
	firstLoad   load
}

func newTotals(h event.Handler, config Config, k kernel) *Totals {
	return &Totals{next: *event.SinkOf(h), config: config, kernel: k, accounts: map[int]*account{}, paused: config.Paused, firstLoad: k.load()}
}

// Handler returns what the source is to call.
func (t *Totals) Handler() event.Handler {
	sink := t.next
	sink.Tasks, sink.Samples = t, t
	return &sink
}

// Rename implements event.Tasks.
func (t *Totals) Rename(at time.Duration, task event.Task, name string) {
	t.next.Rename(at, task, name)
}

// Fork implements event.Tasks.
func (t *Totals) Fork(at time.Duration, parent, child event.Task) {
	t.next.Fork(at, parent, child)
	if child.PID <= 0 {
		return
	}
	a := t.accounts[child.PID]
	if born := child.PID == child.TID && parent.TID != 0; born || a == nil {
		a = t.open(at, child.PID, born)
		if parent.PID != child.PID {
			a.parent = t.accounts[parent.PID]
		}
	}
	a.threads[child.TID] = struct{}{}
}

// Exec implements event.Tasks.
func (t *Totals) Exec(at time.Duration, task event.Task, name string) {
	t.next.Exec(at, task, name)
	if task.PID <= 0 {
		return
	}
	a := t.accounts[task.PID]
	if a == nil {
		a = t.open(at, task.PID, false)
	}
	clear(a.threads)
	a.threads[task.TID] = struct{}{}
}

// Exit implements event.Tasks.
func (t *Totals) Exit(at time.Duration, task event.Task) {
	t.next.Exit(at, task)
	a := t.accounts[task.PID]
	if a == nil {
		return
	}
	a.lastAt = max(a.lastAt, at)
	if delete(a.threads, task.TID); len(a.threads) == 0 && !a.ended {
		if a.heir() == nil { // nobody's total will include it, but it may be a zombie for a moment
			t.read(a)
		}
		t.end(a)
	}
}

// Sample implements event.Samples.
func (t *Totals) Sample(s event.Sample) {
	t.next.Sample(s)
	if s.State != profile.Running || s.PID <= 0 {
		return
	}
	if a := t.accounts[s.PID]; a != nil {
		a.reported.own += s.Weight
		a.surplus.sampled.own += s.Weight
		a.short.sampled += s.Weight
		if a.lastAt = max(a.lastAt, s.Time); t.readAt != 0 && s.Time > t.readFrom {
			a.surplus.unread.own += s.Weight
		}
	} else {
		t.stray += s.Weight
	}
}

// Advance implements event.Samples.
func (t *Totals) Advance(now time.Duration) {
	t.advanced = true
	switch {
	case t.paused:
		t.closeEnded()
	case t.needsRebase:
		t.rebase(now)
	case t.readAt != 0 && now >= t.readAt+announcementLag:
		t.compare(now, t.pending)
	case t.readAt == 0 && now >= t.nextReading:
		start := t.kernel.now()
		t.readAll()
		t.nextReading = now + max(readingPeriod, readingShare*(t.readAt-start))
	}
	t.next.Advance(now)
}

// Reaped gives the CPU time from the command's rusage. It counts at the next Advance or Settle, so
// the source must have announced the command's Exit, or be about to call Settle.
func (t *Totals) Reaped(pid int, cpu time.Duration) {
	if a := t.accounts[pid]; a != nil && cpu > 0 {
		a.charged.children, a.final = cpu-a.charged.own, true
		t.end(a)
		t.nextReading = 0
	}
}

// Settle reports all that is missing up to now. The source calls it at the end, once it has reported all that it holds.
func (t *Totals) Settle(now time.Duration) {
	if t.paused || t.needsRebase {
		return
	}
	t.readAll()
	for _, a := range t.accounts {
		a.short = shortTasks{} // no more samples will come
	}
	late := max(t.readAt-now, 0)
	t.compare(now, func(a *account) time.Duration { return late * time.Duration(min(len(a.threads), t.kernel.cpus())) })
}

// SetPaused leaves out the time from a pause until its end. Before a pause, the source reports all that it holds.
func (t *Totals) SetPaused(now time.Duration, paused bool) {
	if paused == t.paused {
		return
	}
	t.Settle(now)
	if t.paused = paused; !paused {
		t.rebase(now)
	}
}

func (t *Totals) pending(a *account) (sum time.Duration) {
	if t.config.Pending != nil {
		for tid := range a.threads {
			sum += max(t.config.Pending(event.Task{PID: a.pid, TID: tid}), 0)
		}
	}
	return sum
}
