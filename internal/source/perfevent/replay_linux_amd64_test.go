package perfevent_test

import (
	"math"
	"os"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/pipeline/record"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/perfevent"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/test/testenv/saved"
)

func TestReplayThroughTheRings(t *testing.T) {
	run := saved.Capture(t)
	replay := func(t *testing.T, every int, atSample func()) {
		r := record.New(record.Config{Loader: loader.NewLive(), Finder: &locate.Finder{}})
		var s perfrecord.Sample
		if !perfevent.Replay(saved.Layout, run.Records, every, r, func(h event.Handler, record perfrecord.Record) {
			_, at := saved.Layout.Origin(record)
			if record.Type() == perfrecord.TypeSample && saved.Layout.Sample(record, &s) == nil {
				atSample()
				r.Sample(event.Sample{Time: at, Task: s.Task, Weight: time.Millisecond, Stack: h.Unwind(&s.Snapshot)})
			} else if err := perfrecord.Announce(r, record, at); err != nil {
				t.Error(err)
			}
		}) {
			t.Error("a ring overflowed")
		}
		run.Check(t, r.Finish(func(int, int) {}))
	}
	t.Run("the reader keeps up", func(t *testing.T) { replay(t, 1, func() {}) })
	t.Run("it is often late", func(t *testing.T) { replay(t, 5, func() {}) })
	t.Run("the libraries are deleted while it catches up", func(t *testing.T) {
		replay(t, math.MaxInt, func() {
			for _, path := range run.Plugins {
				_ = os.Remove(path)
			}
		})
	})
}
