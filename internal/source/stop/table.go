//go:build linux

package stop

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/stop/tracer"
)

const (
	// A newborn thread is watched this long, by when skink has met it.
	infancy = 50 * time.Millisecond
	// What is known of a process is kept this long after it was last of interest.
	memory = 2 * time.Second
)

// table holds the threads that the helper knows, and says which of them are watched.
type table struct {
	watched atomic.Pointer[[]*thread] // the list is never changed in place

	mu         sync.Mutex
	processes  map[int]*process
	named      []*thread // by skink
	infants    []infant
	newborn    bool // whether infants are wanted
	births     procfs.Births
	parents    parents
	tidiedAt   time.Duration
	sanitizers sanitizers
}

type infant struct {
	*thread
	born time.Duration
}

type process struct {
	pid        int
	sanitizers *sanitizers
	// Under table.mu:
	threads  map[int]*thread
	wantedAt time.Duration
	named    bool // skink watches one of its threads

	exposure tracer.Exposure
	// othersRan is the CPU time of all but one thread, at the last guard for that one.
	othersRan atomic.Int64

	image   atomic.Uint64 // for which the stacks of its newborn threads may be copied
	verdict atomic.Pointer[verdict]
}

func (tb *table) list() []*thread {
	if list := tb.watched.Load(); list != nil {
		return *list
	}
	return nil
}

func (tb *table) hasFewRunning(most int) bool {
	for _, t := range tb.list() {
		if t.runs.Load() && !t.gone.Load() {
			if most--; most < 0 {
				return false
			}
		}
	}
	return true
}

func (tb *table) lookUp(task event.Task) *thread {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.tidy(event.Now())
	return tb.thread(task)
}

func (tb *table) thread(task event.Task) *thread {
	p := tb.processes[task.PID]
	if p == nil {
		if tb.processes == nil {
			tb.processes = map[int]*process{}
		}
		p = &process{pid: task.PID, threads: map[int]*thread{}, sanitizers: &tb.sanitizers}
		tb.processes[p.pid] = p
	}
	p.wantedAt = event.Now()
	t := p.threads[task.TID]
	if t == nil || t.gone.Load() {
		t = &thread{Task: task, process: p, files: procfs.Thread{TID: task.TID}}
		t.cpu.Store(unplaced)
		p.threads[t.TID] = t
	}
	return t
}

// unplaced is the place of a thread that has not been looked at.
const unplaced = -2

// watch replaces the threads that skink has named, and returns them.
func (tb *table) watch(list []Watched, newborn bool) []*thread {
	tb.mu.Lock()
	for _, t := range tb.named {
		t.process.named, t.process.wantedAt = false, event.Now()
		t.process.image.Store(0)
	}
	named := make([]*thread, len(list))
	for i := range list {
		t := tb.thread(list[i].Task)
		t.watched.Store(&list[i])
		named[i], t.process.named = t, true
		if list[i].Image != 0 {
			t.process.image.Store(list[i].Image)
		}
	}
	if tb.named, tb.newborn = named, newborn; len(named) == 0 {
		tb.infants = nil
	}
	tb.publish(event.Now())
	tb.mu.Unlock()

	var room procfs.Text
	for _, t := range named {
		if t.place() == unplaced && t.mu.TryLock() {
			t.readStat(&room, 0)
			t.mu.Unlock()
		}
	}
	return named
}

func (tb *table) publish(now time.Duration) {
	tb.infants = slices.DeleteFunc(tb.infants, func(i infant) bool { return now-i.born > infancy || i.watched.Load() != nil })
	list := slices.Clone(tb.named)
	for _, i := range slices.Backward(tb.infants) {
		list = append(list, i.thread)
	}
	tb.watched.Store(&list)
	tb.tidy(now)
}

// tidy closes the files of processes that are of no more interest, and of threads that have ended.
func (tb *table) tidy(now time.Duration) {
	const period = 250 * time.Millisecond
	if now-tb.tidiedAt < period {
		return
	}
	tb.tidiedAt = now
	maps.DeleteFunc(tb.processes, func(_ int, p *process) bool {
		unwanted := !p.named && (now-p.wantedAt > memory || !exists(p.pid))
		maps.DeleteFunc(p.threads, func(tid int, t *thread) bool {
			ended := unwanted || t.gone.Load() || !exists(tid)
			if ended {
				t.close()
			}
			return ended
		})
		return unwanted
	})
}

// noteBirths learns of new threads and processes. It does nothing if another ticker is at it, unless it is told to wait.
func (tb *table) noteBirths(now time.Duration, wait bool) {
	if wait {
		tb.mu.Lock()
	} else if !lockSoon(&tb.mu) {
		return
	}
	defer tb.mu.Unlock()
	before := len(tb.infants)
	complete := tb.births.Look(now, func(id procfs.Identity) {
		parent := id.PID
		if id.TID == id.PID {
			parent = id.ParentPID
			tb.parents.note(id)
			tb.forget(id.PID) // an earlier process of that ID
		}
		if p := tb.processes[parent]; tb.newborn && !id.Exited && p != nil && (p.named || now-p.wantedAt < infancy) {
			tb.infants = append(tb.infants, infant{tb.thread(id.Task), now})
		}
	})
	if !complete {
		tb.parents = parents{}
	}
	if len(tb.infants) > before || before > 0 && now-tb.infants[0].born > infancy {
		tb.publish(now)
	}
}

func (tb *table) forget(pid int) {
	if p := tb.processes[pid]; p != nil && !p.named {
		for _, t := range p.threads {
			t.close()
		}
		delete(tb.processes, pid)
	}
}

// siblings returns the other threads of t's process, which has so many in all.
func (tb *table) siblings(t *thread, count int) []*thread {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	p := t.process
	maps.DeleteFunc(p.threads, func(_ int, other *thread) bool { return other.gone.Load() })
	if len(p.threads) != count {
		tids, _ := procfs.Threads(p.pid)
		for _, tid := range tids {
			tb.thread(event.Task{PID: p.pid, TID: tid})
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(p.threads)), func(other *thread) bool { return other.TID == t.TID })
}

func exists(tid int) bool {
	_, err := unix.Getpgid(tid)
	return !errors.Is(err, unix.ESRCH)
}
