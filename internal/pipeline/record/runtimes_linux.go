package record

import (
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/base/mounts"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/runtimes"
)

// keepRuntimes switches the command's runtimes on, and so comes before it starts.
func keepRuntimes(o Options, t *target) *runtimes.Keeper {
	var switches runtimes.Switches
	if c := t.command; c != nil {
		switches = runtimes.Switch(runtimes.Choice{Usual: !o.NoRuntimeFlags, Python: o.PythonFrames}, c.Path, c.Args, c.Env)
		c.Args, c.Env = switches.Args, switches.Env
	}
	return runtimes.Keep(switches, !o.NoRuntimeFlags)
}

// runtimeSession is a session that tells a Keeper of its processes, and takes in what that finds.
// In a recording of the system, it tells only of the command and its descendants.
type runtimeSession struct {
	*session
	keeper *runtimes.Keeper
	loader *loader.Live
}

func (s runtimeSession) Fork(at time.Duration, parent, child event.Task) {
	s.session.Fork(at, parent, child)
	switch {
	case child.PID != child.TID:
		s.keeper.StartThread(child.PID)
	case !s.options.System || s.keeper.Knows(parent.PID) || parent.PID == os.Getpid():
		s.keeper.Start(child.PID, parent.PID)
	}
}

func (s runtimeSession) Map(m *event.Map) {
	s.session.Map(m)
	if !s.options.System && !s.keeper.Knows(m.PID) { // the command's fork comes before the first event
		s.keeper.Start(m.PID, os.Getpid())
	}
	s.keeper.Map(m.PID, m.Path)
}

func (s runtimeSession) Exit(at time.Duration, task event.Task) {
	s.session.Exit(at, task)
	if p := s.processes[task.PID]; p == nil || p.running == 0 {
		if p != nil && p.jit != nil && !procfs.RunsOn(task.PID) {
			p.jit.End() // the keeper removes the files, and their file system may be next
		}
		s.keeper.Exit(task.PID)
	}
}

func (s runtimeSession) Advance(now time.Duration) {
	s.takeNews()
	s.session.Advance(now)
	s.loader.Advance(now)
}

func (s runtimeSession) takeNews() {
	news := s.keeper.News()
	for _, note := range news.Notes {
		s.Note(note)
	}
	for _, path := range mounts.Uncopied() {
		s.Note(path + " could not be copied, so skink kept its file system in use; set TMPDIR to a folder on the root disk with room to spare.")
	}
	for _, m := range news.Maps {
		s.places.AddSnapshot(m.PID, s.origin, m.Time, m.Text)
	}
}

// finish takes the last maps. The command may run on, and start more runtimes.
func (s runtimeSession) finish(t *target) *Recorder {
	s.keeper.End()
	s.takeNews()
	if c := t.command; c != nil && c.PID != 0 {
		s.keeper.Follow(c.PID, c.Ended())
		select {
		case <-c.Ended():
		default: // skink will wait for it, and must not hold its namespaces meanwhile
			s.places.Each((*jit.Process).End)
			s.loader.Close()
		}
	}
	return s.session.finish()
}
