// Package label tells the skink profiler what a Go program is doing.
//
// A label is a frame that the program names itself. It appears in stacks below
// the function that calls [Do]. Markers and counters go on the profile's timeline.
// The package needs no cgo. A label costs the same whether or not anything records:
// two calls and a copy of its name.
package label

// The record's layout, version 1. skink reads it from the stack, and finds the
// frames that have one by the names of DoIn and run.
const (
	firstMagic = 0x9b5e1a10
	lastMagic  = 0xd1a7c0de
	maxText    = 128
)

// record holds no pointer, since a sample is a copy of the stack alone, and the stack may move.
type record struct {
	first          uint32
	name, category [maxText]byte // each ends at a zero byte, if it is shorter
	last           uint32
}

// Do calls f under a label. The label covers this goroutine until f returns or
// panics, and not the goroutines that f starts. A name is cut at 128 bytes.
//
//go:noinline
func Do(name string, f func()) { DoIn("", name, f) }

// DoIn is [Do] with a category, which colours everything below the label.
//
//go:noinline
func DoIn(category, name string, f func()) {
	r := record{first: firstMagic, last: lastMagic}
	copy(r.name[:], name)
	copy(r.category[:], category)
	run(&r, f)
}

// run is on the stack only while its caller's record is complete.
//
//go:noinline
func run(r *record, f func()) {
	// A panic leaves the frames in place while it runs the callers' deferred functions.
	defer func() { r.last = 0 }()
	f()
}
