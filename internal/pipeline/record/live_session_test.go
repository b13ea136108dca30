package record

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/journal"
	"github.com/skink-profiler/skink/internal/source/event"
)

func testSession(o Options) *session {
	o.Command, o.Announce = []string{"test"}, func(Status) {}
	s := newSession(New(profile.Meta{Interval: time.Millisecond}, 0, nil, nil), o, NewControl())
	s.ready, s.stop, s.setPaused = func() {}, func() {}, func(bool) {}
	s.exists = func(int) bool { return true }
	return s
}

func charged(p *profile.Profile) (total time.Duration) {
	for _, process := range p.Processes {
		for _, t := range process.Threads {
			for _, weight := range t.Samples.Weight {
				total += time.Duration(weight)
			}
		}
	}
	return total
}

func TestOnlyTimeWhileOnIsCharged(t *testing.T) {
	const tick = time.Millisecond
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		o := Options{Delay: tick * time.Duration(random.IntN(3)*20), Duration: 400 * tick, Paused: random.IntN(2) == 0}
		s, held := testSession(o), o.Paused
		var want, reported time.Duration
		for now := time.Duration(0); now <= 500*tick; now += tick {
			if now > reported && (random.IntN(40) == 0 || now == 500*tick) {
				s.Sample(event.Sample{Time: now, Task: event.Task{PID: 1, TID: 1}, Weight: now - reported, State: profile.Blocked})
				reported = now
			}
			if random.IntN(15) == 0 {
				request := Request(random.IntN(3))
				s.control.Send(request)
				held = request == Pause || request == Toggle && !held
			}
			s.Advance(now)
			if !held && now >= o.Delay && now < o.Delay+o.Duration {
				want += tick
			}
		}
		if got := charged(s.finish().Finish(nil)); got != want {
			t.Fatalf("seed %d: %v are charged, want %v", seed, got, want)
		}
	}
}

func TestWindowStaysBoundedAndTrue(t *testing.T) {
	const length = 2 * time.Second
	path := filepath.Join(t.TempDir(), "journal")
	snapshots := make(chan *profile.Profile, 1)
	s := testSession(Options{KeepLast: length, Journal: NewJournal(path), Save: func(r *Recorder) { snapshots <- r.Finish(nil) }})
	defer s.options.Journal.Remove()
	// A source may hold a stack for as long as it likes.
	held := &event.Stack{Frames: []event.Frame{s.codes.named("held", profile.CategoryOther)}}
	for i := 1; i <= 6000; i++ {
		now, task := time.Duration(i)*step, event.Task{PID: i, TID: i}
		s.Fork(now-step, event.Task{}, task)
		s.Sample(event.Sample{Time: now, Task: task, Weight: step, Stack: held, Leaf: fmt.Sprint(i)})
		s.Exit(now, task)
		s.Lose("crumbs", 1)
		if i == 3000 {
			s.control.Send(Save)
		}
		s.Advance(now)
		if p := s.profile; max(len(p.Processes), len(p.Stacks), len(p.Funcs), len(s.threads), len(s.window.marks)) > int(length/step)*3/2 {
			t.Fatalf("at %v there are %d processes and %d stacks", now, len(p.Processes), len(p.Stacks))
		}
	}
	data, _ := os.ReadFile(path)
	if p, err := journal.Read(bytes.NewReader(data)); err != nil || charged(p) < length || charged(p) > 2*length {
		t.Errorf("the journal does not hold the window: %v", err)
	}

	for last, p := range map[int]*profile.Profile{3000: <-snapshots, 6000: s.finish().Finish(nil)} {
		if lost := p.Meta.Quality.Lost["crumbs"]; p.Check() != nil || charged(p) != length || p.Meta.Duration != length || lost < 200 || lost > 210 {
			t.Fatalf("%v charged in %v, %d lost (%v)", charged(p), p.Meta.Duration, lost, p.Check())
		}
		for _, process := range p.Processes {
			samples := process.Threads[0].Samples
			for i, id := range samples.Stack {
				if leafName(p, id) != fmt.Sprint(process.PID) || leafName(p, p.Stacks[id].Caller) != "held" || samples.Time[i] != length-time.Duration(last-process.PID)*step {
					t.Fatalf("process %d has the sample %s at %v", process.PID, leafName(p, id), samples.Time[i])
				}
			}
		}
	}
}
