//go:build linux

package ptrace

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/launch"
	"github.com/skink-profiler/skink/internal/procfs"
)

const followAll = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK |
	unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD

// Launch starts a command, which waits at its first instruction for Run or Close.
func (s *Sampler) Launch(cmd *launch.Command) error {
	gate, err := cmd.StartGate()
	if err != nil {
		return err
	}
	defer gate.Close()
	s.tracer.do(func() { err = s.passGate(cmd.PID, gate) })
	if err != nil {
		_ = unix.Kill(cmd.PID, unix.SIGKILL)
		cmd.Reap()
		return err
	}
	s.command = cmd
	return nil
}

// passGate follows the gate to its exec, and leaves the news of that for Run.
func (s *Sampler) passGate(pid int, gate *launch.Gate) error {
	if err := request(unix.PTRACE_SEIZE, pid, unix.PTRACE_O_TRACEEXEC); err != nil {
		return explainRefusal(pid, err)
	}
	gate.Open()
	for {
		var n news
		switch {
		case !n.poll(pid):
			nap(time.Millisecond)
		case n.ended():
			return gate.Failure()
		case n.event() == unix.PTRACE_EVENT_EXEC:
			_ = request(unix.PTRACE_SETOPTIONS, pid, followAll)
			return nil
		default:
			n.resume(unix.PTRACE_CONT)
		}
	}
}

// Attach follows running processes and their descendants. It stops none of their threads.
func (s *Sampler) Attach(pids []int) (err error) {
	s.tracer.do(func() { err = s.attach(pids) })
	return err
}

func (s *Sampler) attach(pids []int) error {
	tried := map[int]bool{}
	// What a seized thread starts is seized by the kernel. Others can start more meanwhile, hence the rounds.
	const maxRounds = 16
	for round, found := 0, true; found && round < maxRounds; round++ {
		found = false
		for _, pid := range procfs.Family(pids) {
			tids, _ := procfs.Threads(pid)
			for _, tid := range tids {
				if tried[tid] {
					continue
				}
				tried[tid], found = true, true
				if err := s.seize(tid); err != nil && slices.Contains(pids, pid) {
					return err
				}
			}
		}
	}
	for _, pid := range procfs.Family(pids) {
		if p, err := procfs.Survey(pid); err == nil {
			s.existing = append(s.existing, p)
		}
	}
	if len(s.existing) == 0 {
		return fmt.Errorf("process %d exited while skink attached to it", pids[0])
	}
	return nil
}

func (s *Sampler) seize(tid int) error {
	err := request(unix.PTRACE_SEIZE, tid, followAll)
	if err == nil || s.traces(tid) {
		return nil
	}
	if err = explainRefusal(tid, err); errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}

func (s *Sampler) traces(tid int) bool { return procfs.ReadStatus(tid).Tracer() == s.tracer.tid }

// announce tells the handler of the threads that Launch and Attach found.
func (s *Sampler) announce() {
	now := event.Now()
	if s.command != nil {
		task := event.Task{PID: s.command.PID, TID: s.command.PID}
		s.handler.Fork(now, event.Task{}, task)
		s.follow(task).startAccount(s)
	}
	for _, p := range s.existing {
		p.Threads = slices.DeleteFunc(p.Threads, func(id procfs.Identity) bool { return !s.traces(id.TID) })
		if len(p.Threads) == 0 {
			s.handler.Lose("processes that could not be traced", 1)
			continue
		}
		p.Announce(s.handler, now)
		for _, id := range p.Threads {
			t := s.follow(id.Task)
			t.name, t.unseen = id.Name, true
			t.startAccount(s)
		}
	}
	s.existing = nil
}
