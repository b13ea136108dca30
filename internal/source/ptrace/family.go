//go:build linux

package ptrace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/launch"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/stop"
)

// family finds the tasks that belong to a recording. Tracing their parents would announce
// each, but would also wake them for signals that they ignore, and take the privilege of sudo.
type family struct {
	births     procfs.Births
	knownUntil time.Duration // the tasks that had started by then have been found

	command    *launch.Command // may be nil
	launchedAt time.Duration
	firstTick  uint64 // the command's procfs.Stat.Started

	existing []*procfs.Existing // attached, and not yet announced
	refused  int
}

func (f *family) noteCommand(cmd *launch.Command) {
	stat, _ := procfs.ReadStat(cmd.PID)
	f.command, f.launchedAt, f.firstTick = cmd, event.Now(), stat.Started
}

func (f *family) survey(pids []int) error {
	for _, pid := range procfs.Family(pids) {
		p, err := procfs.Survey(pid)
		if err == nil {
			err = stop.AllowedFor(p.Threads[0].Task)
		}
		switch {
		case err == nil:
			f.existing = append(f.existing, p)
		case !errors.Is(err, unix.EPERM):
		case slices.Contains(pids, pid):
			return err
		default:
			f.refused++
		}
	}
	if len(f.existing) == 0 {
		return fmt.Errorf("process %d exited while skink attached to it", pids[0])
	}
	return nil
}

// announce tells the handler of the threads that Start found.
func (s *Sampler) announce() {
	s.knownUntil = cmp.Or(s.launchedAt, event.Now())
	if s.command != nil {
		t := s.follow(event.Task{PID: s.command.PID, TID: s.command.PID}, s.launchedAt)
		s.handler.Fork(s.launchedAt, event.Task{}, t.Task)
		const longestName = 15
		name := filepath.Base(s.command.Path)
		t.name = name[:min(len(name), longestName)]
		s.handler.Exec(s.launchedAt, t.Task, t.name)
	}
	for _, p := range s.existing {
		event.AnnounceProcess(s.handler, event.Now(), p)
		for _, id := range p.Threads {
			t := s.follow(id.Task, event.Now())
			t.name, t.unseen = id.Name, true
			t.startAccount(s)
		}
		if stat, ok := procfs.ReadStat(p.Threads[0].TID); ok {
			s.processes[p.PID].image, s.processes[p.PID].beforeExec = stat.Image, stat.BeforeExec && p.Threads[0].TID == p.PID
		}
	}
	if s.existing = nil; s.refused > 0 {
		s.handler.Lose("processes that could not be traced", int64(s.refused))
	}
}

// findNewborn follows the tasks that have started since the last time, and reports whether there are any.
func (s *Sampler) findNewborn() bool {
	before, now := len(s.watched), event.Now()
	if !s.births.Look(now, s.meet) {
		s.meetAll()
	}
	s.knownUntil = now
	return len(s.watched) > before
}

// meetAll lists every process of the machine.
func (s *Sampler) meetAll() {
	var roots []int
	for pid := range s.processes {
		roots = append(roots, pid)
	}
	if s.command != nil {
		roots = append(roots, s.command.Parent)
	}
	for _, pid := range procfs.Descendants(roots) {
		tids, _ := procfs.Threads(pid)
		for _, tid := range tids {
			if id, err := procfs.Identify(tid); err == nil && s.threads[tid] == nil && !id.Exited {
				s.meet(id)
			}
		}
	}
}

// meet follows a task if it is one of the family.
func (s *Sampler) meet(id procfs.Identity) {
	isProcess := s.processes[id.PID] == nil
	parent := event.Task{PID: id.PID, TID: id.PID}
	if isProcess {
		parent = event.Task{PID: id.ParentPID, TID: id.ParentPID}
	}
	switch {
	case s.threads[id.TID] != nil, s.hasJustEnded(id.TID):
		return
	case isProcess && (id.TID != id.PID || s.processes[parent.PID] == nil && !s.isOrphan(id)):
		return
	}
	t := s.follow(id.Task, event.Now())
	c := s.count(t)
	t.settledAt = min(t.settledAt-c.Run-c.Delay, s.bornBy(t))
	t.lookedAt, t.bornAt, t.name = t.settledAt, t.settledAt, id.Name
	s.handler.Fork(t.settledAt, parent, t.Task)
	if t.process.beforeExec = t.process.beforeExec || isProcess; isProcess {
		if from := s.processes[parent.PID]; from != nil {
			t.process.image = from.image
		}
		if stat, ok := t.files.Stat(&s.room); ok && !stat.BeforeExec && !stat.Loading {
			s.exec(t, stat, t.settledAt)
			return
		}
	}
	s.handler.Rename(t.settledAt, t.Task, t.name)
}

// bornBy returns a time by which a new thread had started. If it was found late, it may have waited meanwhile, which its counters leave out.
func (s *Sampler) bornBy(t *thread) time.Duration {
	const tick = 10 * time.Millisecond
	var boot unix.Timespec
	if t.metAt-s.knownUntil > 2*tick && unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot) == nil {
		now := event.Now()
		if stat, ok := t.files.Stat(&s.room); ok {
			age := time.Duration(boot.Nano()) - time.Duration(stat.Started+1)*tick
			return max(now-age, s.knownUntil)
		}
	}
	return t.metAt
}

// isOrphan reports whether a process was started by one of the family that has ended.
func (s *Sampler) isOrphan(id procfs.Identity) bool {
	if s.command == nil || id.ParentPID != s.command.Parent || id.PID == s.command.PID {
		return false
	}
	// Their new parent also has children of its own, and those that it had before it became skink.
	own, _ := os.Stat("/proc/self/exe")
	program, _ := os.Stat(procfs.Path(id.PID, "exe"))
	stat, _ := procfs.ReadStat(id.PID)
	return !os.SameFile(own, program) && stat.Started >= s.firstTick
}

// settleCommand passes on the command's CPU time, if it has ended.
func (s *Sampler) settleCommand() {
	if s.command != nil && s.processes[s.command.PID] == nil && !procfs.Alive(s.command.PID) {
		s.totals.Reaped(s.command.PID, s.command.CPUTime())
	}
}
