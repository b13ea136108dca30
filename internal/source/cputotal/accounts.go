package cputotal

import (
	"time"
)

// times are totals over a process's whole life.
type times struct {
	own      time.Duration // of all its threads, ended or not
	children time.Duration // of the descendants that it has waited for
}

func (t times) sum() time.Duration { return t.own + t.children }

// account compares what a process was charged with what the profile has of it.
type account struct {
	pid     int
	parent  *account // nil if that is not followed
	threads map[int]struct{}
	opened  time.Duration
	lastAt  time.Duration // of its latest sample or exit

	charged times // as last read, which is never too much
	// reported includes what does not belong to the recording: the time before it, and in its pauses.
	reported times
	hasRow   bool
	short    shortTasks
	surplus  surplus

	gone   bool // the kernel no longer knows it
	ended  bool
	final  bool // charged comes from its rusage
	closed bool
}

func (t *Totals) open(at time.Duration, pid int, born bool) *account {
	if old := t.accounts[pid]; old != nil {
		t.close(old)
	}
	a := &account{pid: pid, threads: map[int]struct{}{}, opened: at}
	t.accounts[pid] = a
	switch {
	case born || pid == t.config.Command:
	case !t.advanced:
		t.needsRebase = true
	default:
		t.read(a)
		a.reported = a.charged.roundedUp()
	}
	return a
}

func (t *Totals) end(a *account) {
	if !a.ended {
		a.ended = true
		t.ended = append(t.ended, a)
	}
}

// heir returns the process whose total is likely to include this one's once it has ended.
func (a *account) heir() *account {
	for a.parent != nil && a.parent.closed {
		a.parent = a.parent.parent
	}
	return a.parent
}

func (t *Totals) close(a *account) {
	if a.closed {
		return
	}
	if heir := a.heir(); heir != nil {
		heir.reported.children += a.reported.sum()
		heir.surplus.inherit(a, t.readAt == 0 || a.lastAt > t.readFrom-reapingLag)
		heir.short.sampled += a.short.sampled
		heir.short.offered += a.short.offered
	}
	a.closed = true
	delete(t.accounts, a.pid)
}

// closeEnded keeps the command's account until its rusage is known.
func (t *Totals) closeEnded() {
	waiting := t.ended[:0]
	for _, a := range t.ended {
		if a.pid == t.config.Command && !a.final && !a.closed {
			waiting = append(waiting, a)
		} else {
			t.close(a)
		}
	}
	clear(t.ended[len(waiting):])
	t.ended = waiting
}

func (t *Totals) readAll() {
	t.readFrom = t.kernel.now()
	for _, a := range t.accounts {
		if !a.ended {
			t.read(a)
		}
	}
	t.readAt = t.kernel.now()
}

// read costs an idle process one system call, since it must run to wait for a child.
func (t *Totals) read(a *account) {
	own, ok := t.kernel.ownTime(a.pid)
	if a.gone = !ok; !ok || own == a.charged.own {
		return
	}
	a.charged.own = own
	if family, ok := t.kernel.family(a.pid); ok {
		a.charged.children = family.children
		t.adopt(a, t.accounts[family.parent])
	}
}

// adopt refuses a circle, which only a reused PID could make.
func (t *Totals) adopt(a, parent *account) {
	for above := parent; above != nil; above = above.parent {
		if above == a {
			return
		}
	}
	a.parent = parent
}

// rebase writes off all the time up to now.
func (t *Totals) rebase(now time.Duration) {
	t.closeEnded()
	t.needsRebase, t.rebasedAt, t.readAt, t.stray = false, now, 0, 0
	for _, a := range t.accounts {
		a.charged, a.short, a.surplus.unread = times{}, shortTasks{}, times{}
		t.read(a)
		if a.reported = a.charged.roundedUp(); a.gone { // its time is in its parent's by now
			t.close(a)
		}
	}
	t.writeOffUnfollowed()
}

// writeOffUnfollowed is for zombies and for descendants that the source may not
// sample. Their whole past will join the total of a process that is followed.
func (t *Totals) writeOffUnfollowed() {
	others := map[int]family{}
	for _, pid := range t.kernel.processes() {
		if t.accounts[pid] == nil {
			others[pid], _ = t.kernel.family(pid)
		}
	}
	for pid, f := range others {
		above := f.parent
		for steps := len(others); steps > 0 && above != 0 && t.accounts[above] == nil; steps-- {
			above = others[above].parent
		}
		if a := t.accounts[above]; a != nil {
			own, _ := t.kernel.ownTime(pid)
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

// clockTick is the unit of times in /proc: USER_HZ is 100 wherever skink records.
const clockTick = 10 * time.Millisecond

// kernel is where the true totals come from.
type kernel interface {
	// ownTime reports false once a process has been reaped.
	ownTime(pid int) (time.Duration, bool)
	family(pid int) (family, bool)
	load() load
	processes() []int
	cpus() int
	now() time.Duration
}

type family struct {
	parent   int
	children time.Duration // the CPU time of those that have been waited for
}

// load is the time of all CPUs since the boot.
type load struct {
	busy   time.Duration
	stolen time.Duration // by a hypervisor
}
