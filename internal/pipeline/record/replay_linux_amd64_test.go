package record

import (
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/test/testenv/saved"
)

func TestReplayGivesExactFrames(t *testing.T) {
	run := saved.Capture(t)
	for name, files := range map[string]space.Loader{"live": loader.NewLive(), "disk": loader.NewDisk(loader.DiskOptions{})} {
		t.Run(name, func(t *testing.T) {
			r := New(profile.Meta{Interval: time.Millisecond}, 0, files, &locate.Finder{})
			var s perfrecord.Sample
			for _, record := range run.Records {
				_, at := saved.Layout.Origin(record)
				if err := perfrecord.Announce(r, record, at); err != nil {
					t.Fatal(err)
				}
				if record.Type() == perfrecord.TypeSample {
					if err := saved.Layout.Sample(record, &s); err != nil {
						t.Fatal(err)
					}
					r.Unwind(&s.Snapshot) // so that the next walk goes by the caches
					r.Sample(event.Sample{Time: at, Task: s.Task, Weight: time.Millisecond, Stack: r.Unwind(&s.Snapshot)})
				}
				r.Advance(at)
			}
			run.Check(t, r.Finish(func(int, int) {}))
		})
	}
}

// replayUntil announces a run's tasks and mappings, and returns the first sample that is wanted.
func replayUntil(tb testing.TB, r *Recorder, run *saved.Run, wanted func(*perfrecord.Sample) bool) *perfrecord.Sample {
	for _, record := range run.Records {
		_, at := saved.Layout.Origin(record)
		if err := perfrecord.Announce(r, record, at); err != nil {
			tb.Fatal(err)
		}
		if s := new(perfrecord.Sample); record.Type() == perfrecord.TypeSample && saved.Layout.Sample(record, s) == nil && wanted(s) {
			return s
		}
	}
	tb.Fatal("the run has no such sample")
	return nil
}

func BenchmarkWalkAndRecord(b *testing.B) {
	run := saved.Capture(b)
	for name, depth := range map[string]int{"shallow": 1, "deep": 100} {
		b.Run(name, func(b *testing.B) {
			r := New(profile.Meta{Interval: time.Millisecond}, 0, loader.NewLive(), &locate.Finder{})
			s := replayUntil(b, r, run, func(s *perfrecord.Sample) bool { return len(r.Unwind(&s.Snapshot).Frames) > depth })
			for b.Loop() {
				s.Time += time.Millisecond
				r.Sample(event.Sample{Time: s.Time, Task: s.Task, Weight: time.Millisecond, Stack: r.Unwind(&s.Snapshot)})
			}
		})
	}
}
