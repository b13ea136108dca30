package cputotal

import "time"

// times are totals over a process's whole life.
type times struct {
	own      time.Duration // of all its threads, ended or not
	children time.Duration // of the descendants that it has waited for
}

// account compares what a process was charged with what the profile has of it.
type account struct {
	pid     int
	parent  *account // nil if that is not followed
	threads map[int]struct{}
	opened  time.Duration

	charged times // as last read, which is never too much
	// reported includes what does not belong to the recording: the time before it, and in its pauses.
	reported times
	sampled  time.Duration // by the source
	hasRow   bool

	gone   bool // the kernel no longer knows it
	ended  bool
	final  bool // charged comes from its rusage
	closed bool
}

func (h *Handler) open(at time.Duration, pid int, born bool) *account {
	if old := h.accounts[pid]; old != nil {
		h.close(old)
	}
	a := &account{pid: pid, threads: map[int]struct{}{}, opened: at}
	h.accounts[pid] = a
	switch {
	case born || pid == h.config.Command:
	case !h.advanced:
		h.needsRebase = true
	default:
		h.read(a)
		a.reported = a.charged.roundedUp()
	}
	return a
}

func (h *Handler) end(a *account) {
	if !a.ended {
		a.ended = true
		h.ended = append(h.ended, a)
	}
}

// heir returns the process whose total is likely to include this one's once it has ended.
func (a *account) heir() *account {
	for a.parent != nil && a.parent.closed {
		a.parent = a.parent.parent
	}
	return a.parent
}

func (h *Handler) close(a *account) {
	if a.closed {
		return
	}
	if heir := a.heir(); heir != nil {
		heir.reported.children += a.reported.own + a.reported.children
	}
	a.closed = true
	delete(h.accounts, a.pid)
}

// closeEnded keeps the command's account until its rusage is known.
func (h *Handler) closeEnded() {
	waiting := h.ended[:0]
	for _, a := range h.ended {
		if a.pid == h.config.Command && !a.final && !a.closed {
			waiting = append(waiting, a)
		} else {
			h.close(a)
		}
	}
	clear(h.ended[len(waiting):])
	h.ended = waiting
}

func (h *Handler) readAll() {
	for _, a := range h.accounts {
		if !a.ended {
			h.read(a)
		}
	}
	h.readAt = h.kernel.now()
}

// read costs an idle process one system call, since it must run to wait for a child.
func (h *Handler) read(a *account) {
	own, ok := h.kernel.ownTime(a.pid)
	if a.gone = !ok; !ok || own == a.charged.own {
		return
	}
	a.charged.own = own
	if family, ok := h.kernel.family(a.pid); ok {
		a.charged.children = family.children
		h.adopt(a, h.accounts[family.parent])
	}
}

// adopt refuses a circle, which only a reused PID could make.
func (h *Handler) adopt(a, parent *account) {
	for above := parent; above != nil; above = above.parent {
		if above == a {
			return
		}
	}
	a.parent = parent
}

// rebase writes off all the time up to now.
func (h *Handler) rebase(now time.Duration) {
	h.closeEnded()
	h.needsRebase, h.rebasedAt, h.readAt, h.stray = false, now, 0, 0
	for _, a := range h.accounts {
		a.charged = times{}
		h.read(a)
		if a.reported = a.charged.roundedUp(); a.gone { // its time is in its parent's by now
			h.close(a)
		}
	}
	h.writeOffUnfollowed()
}

// writeOffUnfollowed is for zombies and for descendants that the source may not
// sample. Their whole past will join the total of a process that is followed.
func (h *Handler) writeOffUnfollowed() {
	others := map[int]family{}
	for _, pid := range h.kernel.processes() {
		if h.accounts[pid] == nil {
			others[pid], _ = h.kernel.family(pid)
		}
	}
	for pid, f := range others {
		above := f.parent
		for steps := len(others); steps > 0 && above != 0 && h.accounts[above] == nil; steps-- {
			above = others[above].parent
		}
		if a := h.accounts[above]; a != nil {
			own, _ := h.kernel.ownTime(pid)
			a.reported.children += own + times{children: f.children}.roundedUp().children
		}
	}
}

// roundedUp makes up for the parts of a clock tick that /proc drops from the children's user and system times.
func (t times) roundedUp() times {
	if t.children > 0 {
		t.children += 2 * clockTick
	}
	return t
}
