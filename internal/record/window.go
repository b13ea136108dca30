package record

import (
	"maps"
	"slices"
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
	r.dropBefore(start)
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
		p.DropBefore(start)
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

// dropBefore forgets the profile's past. The stacks that a source holds are in codes, which keep their numbers.
func (r *Recorder) dropBefore(from time.Duration) {
	r.builder.DropBefore(from)
	r.jit.dropBefore(r.profile, r.origin+from)
	clear(r.frames)
	for _, t := range r.threads {
		t.frames, t.stacks = nil, nil
	}
	for _, p := range r.processes {
		p.dropMappingsBefore(from)
	}
}

// dropMappingsBefore forgets old mappings that are gone, if libraries have come and gone long enough to matter.
func (p *liveProcess) dropMappingsBefore(from time.Duration) {
	const tolerated = 256
	if len(p.Mappings) > len(p.space.Regions())+tolerated {
		p.Mappings = slices.DeleteFunc(p.Mappings, func(m profile.Mapping) bool {
			now := p.space.Find(m.Start)
			return m.Time < from && (now == nil || now.Base != m.Base)
		})
	}
}

// freeze returns a copy that takes no events, and can be finished on another goroutine while r goes on.
func (r *Recorder) freeze() *Recorder {
	frozen := &Recorder{profile: r.profile.Clone(), binaries: r.binaries, kernel: r.kernel, prefetch: startPrefetcher()}
	frozen.codes.binaryOf = maps.Clone(r.codes.binaryOf)
	frozen.kernel.windows = slices.Clone(r.kernel.windows)
	r.nameGenerated(frozen, false)
	return frozen
}
