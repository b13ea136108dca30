// Package stack turns a snapshot of a thread into its frames, for recordings and backtraces alike.
//
// It owns what lies between the unwinder and the names: how much of a walk can be trusted, and
// the expanders, which turn a native frame into the frames that a program or its runtime sees there.
package stack

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

// Kind says what a Frame stands for.
type Kind uint8

// The kinds of frames.
const (
	Native    Kind = iota // a function of a binary
	Plumbing              // likewise, but one that only serves a frame of another kind, which stands in its place
	Generated             // code that a runtime has made
	Label
)

// Frame is one entry of a stack.
type Frame struct {
	Kind    Kind
	Address addr.Rel      // in Binary
	Binary  *space.Binary // nil for generated code
	Walked  *unwind.Frame // the native frame that it was found in
	Place   *jit.Place    // of generated code; nil if its process shows no sign of having any
	Label   *labels.Label
}

// Stack is the outcome of a walk.
type Stack struct {
	Frames []Frame        // innermost first
	Walked []unwind.Frame // what they were made from
	End    unwind.End
	// Unreadable is the binary at which the stack was cut, since its file could not be read. It may be nil.
	Unreadable *space.Binary
	// Stray is where the thread has jumped out of all code, or nil.
	Stray *unwind.Region
}

// Process is the code of a process, as a snapshot of one of its threads found it.
type Process struct {
	Space unwind.Space
	JIT   *jit.Process // nil if it has no generated code
	When  jit.Span     // within which the snapshot was taken
}
