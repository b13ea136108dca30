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
