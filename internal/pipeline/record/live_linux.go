package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/mounts"
	"github.com/skink-profiler/skink/internal/linux/launch"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/markers"
	"github.com/skink-profiler/skink/internal/source/perfevent"
	"github.com/skink-profiler/skink/internal/source/ptrace"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

// sampler is a live source.
type sampler interface {
	Launch(*launch.Command) error
	Attach(pids []int) error
	Run(context.Context, event.Handler) error
	SetPaused(bool)
	Close()
}

// Events lists the values of Options.Event.
func Events() []string { return perfevent.EventNames() }

// Live records until its targets end, its time is up, or, with no command, a signal asks skink to end.
func Live(o Options) (*Result, error) {
	t, err := findTarget(o)
	if err != nil {
		return nil, err
	}
	defer paceCollector()()
	control, caught := NewControl(), launch.CatchSignals()
	requests := make(chan os.Signal, cap(control))
	signal.Notify(requests, unix.SIGUSR1, unix.SIGUSR2)

	stopSparing := mounts.Spare()
	var rings *markers.Listener
	if o.Every == 0 { // or else programs would pay for markers that go nowhere
		rings = listenForRings(o, t.pids)
		defer rings.Close()
	}
	meta := describe(o, t)
	keeper := keepRuntimes(o, t)
	source, origin, err := chooseSampler(o, t, &meta)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var failure error
	files := loader.NewLive()
	s := &familySession{
		runtimeSession: runtimeSession{newSession(New(meta, origin, files, o.Finder), o, control), keeper, files},
		target:         t, children: map[int]bool{}, shielded: map[int]uint64{},
	}
	s.setPaused, s.stop, s.exists = source.SetPaused, stop, threadExists
	s.openInbox(rings, event.Now)
	wake := func() {}
	if perf, ok := source.(*perfevent.Sampler); ok {
		perf.Relax(func() bool { return rings.Hearing() || len(s.feeds) > 0 || s.places.Any() }, rings.Sockets())
		wake = perf.Wake
	}
	go controlBySignal(control, requests, wake)
	s.ready = func() {
		if failure = t.startBesideSystem(); failure != nil {
			stop()
			return
		}
		if t.command != nil {
			s.children[t.command.PID] = true
		}
		go s.stopAtEnd(ctx, caught)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outrankTarget()
	err = source.Run(ctx, s)
	go source.Close() // the kernel takes its time, and nothing depends on it
	result := &Result{Recorder: s.finish(), Flush: s.intervals.flush, Wait: t.status}
	result.Close = func() {
		keeper.Close()
		stopSparing()
		files.Close()
	}
	if err = cmp.Or(failure, err); err != nil {
		result.Close()
		return nil, err
	}
	return result, nil
}

func threadExists(tid int) bool {
	_, err := unix.Getpgid(tid) // /proc may hide it
	return !errors.Is(err, unix.ESRCH)
}

func controlBySignal(control Control, caught <-chan os.Signal, wake func()) {
	requests := map[os.Signal]Request{unix.SIGUSR1: Save, unix.SIGUSR2: Toggle}
	for sig := range caught {
		control.Send(requests[sig])
		wake()
	}
}

// chooseSampler starts the best sampler that is allowed, and returns it with the time at which it began.
func chooseSampler(o Options, t *target, meta *profile.Meta) (s sampler, origin time.Duration, err error) {
	start := func(name string) error {
		meta.Sampler, meta.Start, origin = name, time.Now(), event.Now()
		err := t.start(s)
		if err != nil {
			s.Close()
		}
		return err
	}

	var refusal error
	if o.Sampler != SamplerPtrace {
		perf, err := perfevent.Open(perfevent.Config{Interval: o.Interval, Event: o.Event, NoWaits: o.NoWaits, NoStops: o.Sampler == SamplerPerf})
		refused := err != nil
		if !refused {
			perf.Describe(meta)
			s = perf
			err = start(SamplerPerf)
			refused = errors.Is(err, unix.EMFILE)
		}
		if o.System && errors.Is(err, os.ErrPermission) {
			return nil, 0, explainSystemDenial(err)
		}
		if !refused || o.Sampler == SamplerPerf || o.System || o.Event != "" {
			return s, origin, err
		}
		refusal = err
		meta.Quality.Notes = append(meta.Quality.Notes, fmt.Sprintf("Sampled with ptrace, since perf events were refused (%v).", refusal))
	}

	if s, err = ptrace.Open(ptrace.Config{Interval: o.Interval}); err == nil {
		err = start(SamplerPtrace)
	}
	if refusal != nil && (errors.Is(err, os.ErrPermission) || errors.Is(err, unix.ENOSYS)) {
		err = fmt.Errorf("neither sampler is allowed here\n  perf: %w\n  ptrace: %w", refusal, err)
	}
	return s, origin, err
}

func explainSystemDenial(err error) error {
	paranoid, _ := procfs.Sysctl("kernel.perf_event_paranoid")
	if paranoid <= 0 || os.Geteuid() == 0 {
		return err
	}
	return fmt.Errorf("no permission to record the whole system: kernel.perf_event_paranoid is %d, and must be 0 or less "+
		"for an ordinary user; run skink as root, or record your own processes with -p", paranoid)
}

func describe(o Options, t *target) profile.Meta {
	release, machine := uname()
	return profile.Meta{
		Product:  t.name(),
		Command:  o.Command,
		Interval: o.Interval,
		OS:       "Linux " + release + " " + machine,
		CPU:      procfs.CPUName(),
		CPUCount: runtime.NumCPU(),
	}
}
