package record

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// familySession is a session that follows the target's descendants, which may outlive it.
type familySession struct {
	runtimeSession
	target   *target
	children map[int]bool // by PID, until they exit; the target is among them
	// shielded holds the start times of those that run on after their exit was announced, and of whose true end no word will come.
	shielded map[int]uint64

	targetEnded, waiting atomic.Bool // are set by stopAtEnd
	announced            bool
	// lastDeath is when a process was last found gone. It may have forked until then.
	lastDeath time.Duration
}

// stopAtEnd has a goroutine of its own.
func (s *familySession) stopAtEnd(ctx context.Context, caught <-chan os.Signal) {
	defer s.stop()
	targetEnded, askedToEnd := s.target.await(ctx, caught)
	s.targetEnded.Store(targetEnded)
	if targetEnded && !askedToEnd && s.options.WaitChildren {
		s.waiting.Store(true)
		select {
		case <-ctx.Done():
		case <-caught:
		}
	}
}

func (s *familySession) Fork(at time.Duration, parent, child event.Task) {
	s.runtimeSession.Fork(at, parent, child)
	if child.PID == child.TID && !idle(child) && (!s.options.System || s.children[parent.PID]) {
		s.children[child.PID] = true
		delete(s.shielded, child.PID)
	}
}

// Exit keeps a process that has only begun a set-uid or execute-only program, which the kernel announces as an exit.
func (s *familySession) Exit(at time.Duration, task event.Task) {
	s.runtimeSession.Exit(at, task)
	if p := s.processes[task.PID]; !s.children[task.PID] || p != nil && p.running > 0 {
		return
	}
	stat, ok := procfs.ReadStat(task.PID)
	if !ok || stat.Exiting {
		s.forget(task.PID)
		return
	}
	for pid := range s.shielded {
		if !s.runs(pid) {
			s.forget(pid)
		}
	}
	s.children[task.PID], s.shielded[task.PID] = true, stat.Started
}

func (s *familySession) forget(pid int) {
	delete(s.children, pid)
	delete(s.shielded, pid)
}

// runs reports whether a child is alive, and not a stranger that has its PID by now.
func (s *familySession) runs(pid int) bool {
	if started, ok := s.shielded[pid]; ok {
		if stat, _ := procfs.ReadStat(pid); stat.Started != started {
			return false
		}
	}
	return procfs.Alive(pid)
}

// Exec takes a process back in whose main thread was reported to exit because another called exec.
func (s *familySession) Exec(at time.Duration, task event.Task, name string) {
	s.runtimeSession.Exec(at, task, name)
	if !s.options.System && !idle(task) {
		s.children[task.PID] = true
	}
}

func (s *familySession) Advance(now time.Duration) {
	s.runtimeSession.Advance(now)
	if !s.waiting.Load() {
		return
	}
	if s.lastDeath == 0 {
		s.lastDeath = event.Now()
	}
	for pid := range s.children {
		if s.runs(pid) {
			if !s.announced {
				s.announced = true
				s.options.Announce(WaitingForChildren)
			}
			return
		}
		s.forget(pid) // its exit is on its way, or was lost
		s.lastDeath = event.Now()
	}
	if now > s.lastDeath {
		s.stop()
	}
}

func (s *familySession) finish() *Recorder {
	outliving := slices.DeleteFunc(slices.Sorted(maps.Keys(s.children)), func(pid int) bool { return !s.runs(pid) })
	if s.targetEnded.Load() && len(outliving) > 0 {
		s.Note(s.describeOutliving(outliving))
	}
	return s.runtimeSession.finish(s.target)
}

func (s *familySession) describeOutliving(pids []int) string {
	const listed = 3
	var names []string
	for _, pid := range pids[:min(len(pids), listed)] {
		name := "?"
		if id, err := procfs.Identify(pid); err == nil { // the recording may not have heard of its last exec
			name = id.Name
		}
		names = append(names, fmt.Sprintf("%s (%d)", name, pid))
	}
	list := strings.Join(names, ", ")
	if len(pids) > listed {
		list += fmt.Sprintf(" and %d more", len(pids)-listed)
	}
	note := "Child processes were still running when the recording ended: " + list + "."
	if len(pids) == 1 {
		note = "A child process was still running when the recording ended: " + list + "."
	}
	if !s.options.WaitChildren {
		note += " Use --wait-children to record until every child has ended."
	}
	return note
}
