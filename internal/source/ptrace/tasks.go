//go:build linux

package ptrace

import (
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
)

type process struct {
	pid     int
	threads map[int]*thread
	code
	rest
}

type thread struct {
	event.Task
	process *process
	gone    bool

	name    string
	namedAt time.Duration

	schedstat, syscall procFile

	roused  Roused
	rousing bool // the stop that has been asked for is for a wait's registers, and is no sample
	latest  counters

	account
	watch
	stackHabits

	// rightfulEINTR is where a call failed as it would have without skink, until the thread has moved on.
	rightfulEINTR site
}

func (s *Sampler) follow(task event.Task) *thread {
	p := s.processes[task.PID]
	if p == nil {
		p = &process{pid: task.PID, threads: map[int]*thread{}}
		s.processes[p.pid] = p
	}
	now := event.Now()
	t := &thread{Task: task, process: p}
	t.settledAt, t.lookedAt, t.spanStart, t.namedAt, t.waryUntil = now, now, now, now, warySpan
	s.threads[t.TID], p.threads[t.TID] = t, t
	s.watched = append(s.watched, t)
	return t
}

// adopt follows a thread that the kernel seized at its birth. Its own first
// stop and its parent's report of it come in either order; parent may be nil.
func (s *Sampler) adopt(tid int, parent *thread) *thread {
	status := procfs.ReadStatus(tid)
	if status.Tracer() != s.tracer.tid {
		return nil // it has come and gone
	}
	task := event.Task{PID: int(status.Number("Tgid", 10)), TID: tid}
	from := event.Task{PID: task.PID, TID: task.PID}
	switch {
	case parent != nil:
		from = parent.Task
	case tid == task.PID:
		from.PID = int(status.Number("PPid", 10))
		from.TID = from.PID
	}
	s.handler.Fork(event.Now(), from, task)
	return s.follow(task)
}

// exec starts afresh the only thread that a process has left. It has taken
// the main thread's ID, which vanishes without news if it was another.
func (s *Sampler) exec(pid int) *thread {
	former, _ := unix.PtraceGetEventMsg(pid)
	old := s.threads[int(former)]
	interrupted := old != nil && old.stopping
	if p := s.processes[pid]; p != nil {
		for _, t := range p.threads {
			s.endWait(t, t.wait.seenAt)
			if t != old {
				s.drain(t, event.Now())
			}
			s.forget(t)
		}
	}
	t := s.follow(event.Task{PID: pid, TID: pid})
	if old != nil {
		t.account, t.waryUntil = old.account, old.latest.run+warySpan
	} else {
		t.startAccount(s)
	}
	t.name = procfs.Name(pid)
	s.handler.Exec(event.Now(), t.Task, t.name)
	s.noteHindrance(t)
	if interrupted {
		now := event.Now()
		s.settle(t, now, s.count(t), false)
		t.span = old.span
		s.sampleKernel(t, now)
	}
	return t
}

// reap takes the news of a thread's end, which passes it on to the real parent.
func (s *Sampler) reap(tid int) {
	if t := s.threads[tid]; t != nil {
		s.exit(t)
	}
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(tid, &status, unix.WALL, nil)
	if s.command != nil && tid == s.command.PID {
		s.command.Finish(status)
		s.command = nil
	}
}

func (s *Sampler) exit(t *thread) {
	s.wake(t)
	now := event.Now()
	s.rename(t, now)
	s.settle(t, now, s.count(t), false)
	if t.stopping {
		s.sampleKernel(t, now)
	}
	s.drain(t, now)
	s.handler.Exit(now, t.Task)
	s.forget(t)
}

func (s *Sampler) forget(t *thread) {
	t.gone = true
	t.schedstat.close()
	t.syscall.close()
	s.setStopping(t, false)
	delete(s.retries, t)
	delete(s.threads, t.TID)
	p := t.process
	if delete(p.threads, t.TID); len(p.threads) == 0 {
		p.file.close()
		delete(s.processes, p.pid)
	}
}

// renameIfDue looks for a new name now and then, since nothing announces one.
func (s *Sampler) renameIfDue(t *thread, now time.Duration) {
	const period = 250 * time.Millisecond
	if now-t.namedAt > period {
		s.rename(t, now)
	}
}

func (s *Sampler) rename(t *thread, now time.Duration) {
	var file procFile
	defer file.close()
	t.namedAt = now
	text, err := s.files.read(&file, t.TID, "comm")
	if name := strings.TrimSuffix(string(text), "\n"); err == nil && name != t.name {
		t.name = name
		s.handler.Rename(now, t.Task, name)
	}
}
