package record

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/linux/launch"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/perfevent"
)

// target is what a live recording follows, and so what ends it.
type target struct {
	command *launch.Command // may be nil
	pids    []int
	system  bool
}

func findTarget(o Options) (t *target, err error) {
	t = &target{system: o.System}
	if len(o.Command) > 0 {
		t.command, err = launch.Find(o.Command)
	} else {
		t.pids, err = procfs.Targets(o.PIDs)
	}
	return t, err
}

func (t *target) name() string {
	switch {
	case t.system:
		return "the whole system"
	case t.command != nil:
		return filepath.Base(t.command.Args[0])
	}
	var names []string
	for _, pid := range t.pids {
		if name := procfs.Name(pid); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func (t *target) start(s sampler) error {
	switch {
	case t.system:
		return s.(*perfevent.Sampler).AttachSystem()
	case t.command != nil:
		return s.Launch(t.command)
	}
	return s.Attach(t.pids)
}

// startBesideSystem starts the command that times a recording of the system, once sampling has begun.
func (t *target) startBesideSystem() error {
	if !t.system || t.command == nil {
		return nil
	}
	return t.command.Start(nil)
}

// await returns when the target ends or the recording does. It reports which, and whether a signal asked for an end.
// A command gets the signals until it ends, however early ctx does.
func (t *target) await(ctx context.Context, caught <-chan os.Signal) (targetEnded, askedToEnd bool) {
	if t.command != nil {
		askedToEnd = t.command.Relay(caught)
		return ctx.Err() == nil, askedToEnd
	}
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for running := t.pids; t.system || len(running) > 0; {
		select {
		case <-ctx.Done():
			return false, false
		case <-caught:
			return false, true
		case <-poll.C:
			running = slices.DeleteFunc(slices.Clone(running), func(pid int) bool { return !procfs.Alive(pid) })
		}
	}
	return true, false
}

func (t *target) status() (int, os.Signal) {
	if t.command == nil {
		return 0, nil
	}
	return t.command.Status()
}
