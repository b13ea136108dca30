package record

import (
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
)

// session is a Recorder with the chores that only a live recording has. Its times are the source's.
type session struct {
	*Recorder
	options   Options
	control   Control
	ready     func()     // is called once the source samples
	setPaused func(bool) // tells the source
	stop      func()     // ends the source's run
	exists    func(tid int) bool

	started    bool
	begin, end time.Duration // from --delay and --duration
	held       bool          // by a request to pause
	sampling   bool          // what the source was last told
	schedule   schedule
	window     window
	intervals  *intervals // may be nil
	users      userNames
	inbox

	saveWanted bool
	saving     chan struct{} // holds a token while a snapshot is written
}

func newSession(r *Recorder, o Options, control Control) *session {
	r.omit, r.walker.NoLabels = o.Omit, o.Omit.Labels
	s := &session{
		Recorder: r, options: o, control: control,
		end: forever, held: o.Paused, sampling: true, users: userNames{},
		window: window{length: o.KeepLast}, saving: make(chan struct{}, 1),
	}
	if s.intervals = startIntervals(o); s.intervals != nil {
		r.prefetch.stop()
		r.prefetch = nil
	}
	s.window.beforeTrim = s.trimMarkers
	if !o.Paused && o.Delay == 0 && o.launches() {
		s.schedule.toggle(0)
	}
	return s
}

// idle reports whether a task is none: a CPU's idle task has PID 0, as have tasks outside skink's PID namespace.
func idle(task event.Task) bool { return task.PID <= 0 }

func (s *session) Fork(at time.Duration, parent, child event.Task) {
	if idle(child) {
		return
	}
	s.Recorder.Fork(at, parent, child)
	if p := s.processes[child.PID]; len(p.Threads) == 1 {
		s.identify(p)
	}
}

func (s *session) Exec(at time.Duration, task event.Task, name string) {
	if !idle(task) {
		s.Recorder.Exec(at, task, name)
		s.identify(s.processes[task.PID])
	}
}

func (s *session) Rename(at time.Duration, task event.Task, name string) {
	if !idle(task) {
		s.Recorder.Rename(at, task, name)
	}
}

func (s *session) Map(m *event.Map) {
	if !idle(m.Task) {
		s.Recorder.Map(m)
	}
}

func (s *session) Unwind(snapshot *event.Snapshot) *event.Stack {
	if idle(snapshot.Task) {
		return &event.Stack{}
	}
	return s.Recorder.Unwind(snapshot)
}

func (s *session) Sample(sample event.Sample) {
	s.readRingsFor(sample)
	switch {
	case idle(sample.Task), s.options.NoWaits && sample.State != profile.Running:
	case sample.Count == 0:
		s.schedule.clip(sample, s.end, s.Recorder.Sample)
	case sample.Time <= s.end && s.schedule.covers(sample.Time): // a count spans no time
		s.Recorder.Sample(sample)
	}
}

func (s *session) Advance(now time.Duration) {
	if !s.started {
		s.start(now)
	}
	s.advanceMarkers(now)
	s.Recorder.Advance(min(now, s.end))
	for len(s.control) > 0 {
		s.obey(<-s.control)
		s.keepSchedule(now)
	}
	s.keepSchedule(now)
	if s.window.update(s.Recorder) {
		s.options.Journal.restart(s.Recorder)
		s.tidy(s.window.trimmed, now)
	}
	if s.intervals != nil && s.intervals.update(s.Recorder, s.options.Every) {
		s.tidy(s.intervals.from, now)
	}
	s.options.Journal.update(s.Recorder)
	if s.saveWanted && len(s.saving) == 0 {
		s.save()
	}
	if now >= s.end {
		s.stop()
	}
}

// tidy follows the dropping of what came before from, in the profile's time.
func (s *session) tidy(from, now time.Duration) {
	s.schedule = s.schedule.after(min(s.origin+from, now-1))
	// A thread whose exit was missed would stay for good, and its binaries with it. The map's order gives each its turn.
	checks := 256
	for tid, t := range s.threads {
		if checks--; checks < 0 {
			break
		}
		if t.End == profile.Alive && t.latest() < from && !s.exists(tid) {
			s.endThread(t, s.profile.Meta.Duration)
		}
	}
	// A server's workers change their user after the fork.
	for _, p := range s.processes {
		if p.born && !p.settled && p.End == profile.Alive && p.Start < from {
			p.settled = true
			s.identify(p)
		}
	}
}

// start sets the clocks going, so that the time it took to attach is not taken from --duration.
func (s *session) start(now time.Duration) {
	s.started, s.begin = true, now
	if s.options.launches() {
		s.begin = s.origin
	}
	s.begin += s.options.Delay
	if s.options.Duration > 0 {
		s.end = s.begin + s.options.Duration
	}
	if s.intervals != nil {
		s.intervals.from = s.begin - s.origin
	}
	s.ready()
	s.options.Announce(Started)
}

func (s *session) obey(r Request) {
	switch {
	case r == Save && s.intervals != nil:
		s.options.Announce(NotSaved)
	case r == Save:
		s.saveWanted = true
	case s.held && r != Pause:
		s.held = false
		s.options.Announce(Resumed)
	case !s.held && r != Resume:
		s.held = true
		s.options.Announce(Paused)
	}
}

func (s *session) keepSchedule(now time.Duration) {
	on := !s.held && now >= s.begin
	if on != s.schedule.on() {
		s.schedule.toggle(now)
	}
	if on = on || s.steered; on != s.sampling {
		s.sampling = on
		s.setPaused(!on)
	}
}

// save leaves all but a copy of the tables to another goroutine.
func (s *session) save() {
	s.saveWanted = false
	s.saving <- struct{}{}
	frozen, giveBack := s.lend(s.profile.Clone())
	cut := s.window.cut(frozen)
	go func() {
		cut()
		s.options.Save(frozen)
		giveBack()
		<-s.saving
	}()
}

// finish waits for a snapshot that is being written, and returns what is to be saved at the end.
func (s *session) finish() *Recorder {
	s.finishMarkers()
	s.options.Announce(Ended)
	if s.intervals != nil {
		s.intervals.finish(s.Recorder, s.options.Every)
	}
	s.saving <- struct{}{}
	s.window.update(s.Recorder)
	s.window.cut(s.Recorder)()
	return s.Recorder
}
