package record

import (
	"context"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/launch"
	"github.com/skink-profiler/skink/internal/process"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/perfevent"
)

// Live runs a command and records it until it ends.
func Live(o Options) (*Result, error) {
	cmd, err := launch.Find(o.Command)
	if err != nil {
		return nil, err
	}
	sampler, err := perfevent.Open(perfevent.Config{Interval: o.Interval})
	if err != nil {
		return nil, err
	}
	s := &session{Recorder: New(describe(o, "perf"), event.Now(), process.NewLiveLoader(), o.Finder), journal: o.Journal}
	caught := launch.CatchSignals()
	if err := sampler.Launch(cmd); err != nil {
		sampler.Close()
		return nil, err
	}
	go cmd.Relay(caught)

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		<-cmd.Ended()
		stop()
	}()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outrankTarget()
	err = sampler.Run(ctx, s)
	go sampler.Close() // the kernel takes its time, and nothing depends on it
	return &Result{Recorder: s.Recorder, Wait: cmd.Status}, err
}

// session is a Recorder with the chores that only a live recording has.
type session struct {
	*Recorder
	journal *Journal
}

func (s *session) Advance(now time.Duration) {
	s.Recorder.Advance(now)
	s.journal.update(s.Recorder)
}

func describe(o Options, sampler string) profile.Meta {
	var system unix.Utsname
	_ = unix.Uname(&system)
	return profile.Meta{
		Product:  filepath.Base(o.Command[0]),
		Command:  o.Command,
		Interval: o.Interval,
		Sampler:  sampler,
		OS:       "Linux " + unix.ByteSliceToString(system.Release[:]) + " " + unix.ByteSliceToString(system.Machine[:]),
		CPU:      procfs.CPUName(),
		CPUCount: runtime.NumCPU(),
		Start:    time.Now(),
	}
}
