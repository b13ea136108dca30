package label

import (
	"math"

	"github.com/skink-profiler/skink/internal/source/markers/wire"
)

// Marking reports whether a marker would be kept, for callers whose text is costly to make.
func Marking() bool { return on() }

// Mark records an instant on the calling thread. The category and the text may be empty.
// A category or name is cut at 255 bytes, and a text at 1,024.
func Mark(category, name, text string) {
	if on() {
		write(wire.Instant, 0, category, name, text)
	}
}

// Interval is a marker that has begun. The zero Interval is none.
type Interval struct{ stamp uint32 }

// Begin starts an interval, which lasts until its End or else to the end of the thread:
//
//	defer label.Begin("Network", "request", path).End()
//
// It belongs to the calling thread, which the goroutine may leave unless it is locked to it.
func Begin(category, name, text string) (i Interval) {
	if on() {
		i = begin(category, name, text)
	}
	return
}

// begin and counter stay out of line, so that their callers are small enough to inline.
//
//go:noinline
func begin(category, name, text string) Interval {
	return Interval{write(wire.Begin, 0, category, name, text)}
}

//go:noinline
func counter(name string, value float64) { write(wire.Counter, math.Float64bits(value), "", name, "") }

// End ends the interval. Any goroutine may call it.
func (i Interval) End() {
	if i.stamp != 0 {
		write(wire.End, uint64(i.stamp), "", "", "")
	}
}

// Counter sets a quantity of the process from now on.
func Counter(name string, value float64) {
	if on() {
		counter(name, value)
	}
}

// Pause leaves the time until Resume out of the recording.
func Pause() { request(wire.Pause) }

// Resume ends a pause, including the one that skink record --paused starts with.
func Resume() { request(wire.Resume) }

// Save asks the recorder to write what it has so far, and go on. It does not wait for that.
func Save() { request(wire.Save) }

func request(kind wire.Kind) {
	if on() {
		write(kind, 0, "", "", "")
	}
}
