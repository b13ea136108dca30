package record

import (
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

// MinWindow is the shortest window that can be kept. A thread must be forgotten before its row is dropped.
const MinWindow = exitGrace

const (
	// Trimming costs as much as the window holds, so it waits until a part of that has gone stale.
	trimsPerWindow = 4
	marksPerWindow = 64
)

// window keeps a Recorder to its latest stretch of time. The zero value keeps everything.
type window struct {
	length  time.Duration
	trimmed time.Duration // what came before this time is gone
	marks   []qualityMark // the first is the last one before the window

	beforeTrim func(from time.Duration)
}

// qualityMark holds the counts of walks and losses at a time, so that a window can report its own.
type qualityMark struct {
	at time.Duration
	profile.Quality
}

// start returns where the window begins, in the profile's time.
func (w *window) start(r *Recorder) time.Duration {
	if w.length == 0 {
		return 0
	}
	return max(r.profile.Meta.Duration-w.length, 0)
}

// update reports whether it has trimmed the recording.
func (w *window) update(r *Recorder) bool {
	if w.length == 0 {
		return false
	}
	now, start := r.profile.Meta.Duration, w.start(r)
	if n := len(w.marks); n == 0 {
		w.marks = []qualityMark{{}}
	} else if now-w.marks[n-1].at >= w.length/marksPerWindow {
		w.marks = append(w.marks, qualityMark{now, r.profile.Meta.Quality.Clone()})
	}
	for len(w.marks) > 1 && w.marks[1].at <= start {
		w.marks = w.marks[1:]
	}
	if start-w.trimmed < w.length/trimsPerWindow {
		return false
	}
	w.trimmed = start
	w.beforeTrim(start)
	r.followWallClock()
	r.profile.DropSamplesBefore(start)
	r.release(start)
	return true
}

// cut returns the step that reduces r, once it has ended, to the window as it is now.
func (w *window) cut(r *Recorder) func() {
	start := w.start(r)
	if start == 0 {
		return func() {}
	}
	before := w.marks[0].Quality
	return func() {
		p := r.profile
		p.DropSamplesBefore(start)
		p.DropEnded(start)
		p.EndAt(p.Meta.Duration)
		p.StartAt(start)
		q := &p.Meta.Quality
		q.Walks -= before.Walks
		subtract(q.Incomplete, before.Incomplete)
		subtract(q.Lost, before.Lost)
	}
}

func subtract(counts, earlier map[string]int64) {
	for key, n := range earlier {
		if counts[key] -= n; counts[key] == 0 {
			delete(counts, key)
		}
	}
}
