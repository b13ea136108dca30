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

// Handler wraps an event.Handler, and adds samples on event.RestOf a process.
//
// A process counts from its birth if its Fork names a parent thread, and otherwise from its announcement.
type Handler struct {
	event.Handler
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
	nextReading time.Duration
}

func newHandler(h event.Handler, config Config, k kernel) *Handler {
	return &Handler{Handler: h, config: config, kernel: k, accounts: map[int]*account{}, paused: config.Paused}
}

// Fork implements event.Handler.
func (h *Handler) Fork(at time.Duration, parent, child event.Task) {
	h.Handler.Fork(at, parent, child)
	if child.PID <= 0 {
		return
	}
	a := h.accounts[child.PID]
	if born := child.PID == child.TID && parent.TID != 0; born || a == nil {
		a = h.open(at, child.PID, born)
		if parent.PID != child.PID {
			a.parent = h.accounts[parent.PID]
		}
	}
	a.threads[child.TID] = struct{}{}
}

// Exec implements event.Handler.
func (h *Handler) Exec(at time.Duration, task event.Task, name string) {
	h.Handler.Exec(at, task, name)
	if task.PID <= 0 {
		return
	}
	a := h.accounts[task.PID]
	if a == nil {
		a = h.open(at, task.PID, false)
	}
	clear(a.threads)
	a.threads[task.TID] = struct{}{}
}

// Exit implements event.Handler.
func (h *Handler) Exit(at time.Duration, task event.Task) {
	h.Handler.Exit(at, task)
	a := h.accounts[task.PID]
	if a == nil {
		return
	}
	if delete(a.threads, task.TID); len(a.threads) == 0 && !a.ended {
		if a.heir() == nil { // nobody's total will include it, but it may be a zombie for a moment
			h.read(a)
		}
		h.end(a)
	}
}

// Sample implements event.Handler.
func (h *Handler) Sample(s event.Sample) {
	h.Handler.Sample(s)
	if s.State != profile.Running || s.PID <= 0 {
		return
	}
	if a := h.accounts[s.PID]; a != nil {
		a.reported.own += s.Weight
		a.sampled += s.Weight
	} else {
		h.stray += s.Weight
	}
}

// Advance implements event.Handler.
func (h *Handler) Advance(now time.Duration) {
	h.advanced = true
	switch {
	case h.paused:
		h.closeEnded()
	case h.needsRebase:
		h.rebase(now)
	case h.readAt != 0 && now >= h.readAt+announcementLag:
		h.compare(now, h.pending)
	case h.readAt == 0 && now >= h.nextReading:
		start := h.kernel.now()
		h.readAll()
		h.nextReading = now + max(readingPeriod, readingShare*(h.readAt-start))
	}
	h.Handler.Advance(now)
}

// Reaped gives the CPU time from the command's rusage. It counts at the next Advance or Settle, so
// the source must have announced the command's Exit, or be about to call Settle.
func (h *Handler) Reaped(pid int, cpu time.Duration) {
	if a := h.accounts[pid]; a != nil && cpu > 0 {
		a.charged.children, a.final = cpu-a.charged.own, true
		h.end(a)
		h.nextReading = 0
	}
}

// Settle reports all that is missing up to now. The source calls it at the end, once it has reported all that it holds.
func (h *Handler) Settle(now time.Duration) {
	if h.paused || h.needsRebase {
		return
	}
	h.readAll()
	late := max(h.readAt-now, 0)
	h.compare(now, func(a *account) time.Duration { return late * time.Duration(min(len(a.threads), h.kernel.cpus())) })
}

// SetPaused leaves out the time from a pause until its end. Before a pause, the source reports all that it holds.
func (h *Handler) SetPaused(now time.Duration, paused bool) {
	if paused == h.paused {
		return
	}
	h.Settle(now)
	if h.paused = paused; !paused {
		h.rebase(now)
	}
}

func (h *Handler) pending(a *account) (sum time.Duration) {
	if h.config.Pending != nil {
		for tid := range a.threads {
			sum += max(h.config.Pending(event.Task{PID: a.pid, TID: tid}), 0)
		}
	}
	return sum
}
