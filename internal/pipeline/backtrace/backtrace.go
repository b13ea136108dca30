// Package backtrace gives the stack of every thread of one process at one moment,
// from a dump of it or while it runs.
//
// It joins a source to the unwinder and the symbols, as record does for a profile, and writes the result.
package backtrace

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/symbols"
)

// Options says where the process's files are, if not at the paths that it knew them by.
type Options struct {
	Exe, Sysroot string
	Finder       *locate.Finder // for debug files and symbol files
}

// Trace is the stacks of a process.
type Trace struct {
	PID     int
	Command string
	Cause   string // what ended the process, in its first thread; empty if nothing did
	System  string // of a minidump
	Threads []Thread
	Modules []Module // of a minidump
	Notes   []string // what is missing and how to get it, a sentence each
}

// Thread is one stack.
type Thread struct {
	TID        int
	Name       string
	Frames     []*Frame // innermost first; equal frames are the same pointer
	Incomplete string   // why, if it is
}

// Frame is a real function's place in a stack.
type Frame struct {
	PC     addr.Runtime // in a caller, the return address
	Module string       // the file's name; empty outside any
	Method string       // how the frame was found
	// Functions is never empty. Labels and those that were inlined come first, and the real one last.
	Functions []symbols.Frame
	// Interrupted is set if the frame did not call the one below it: a signal arrived.
	Interrupted bool

	binary  *space.Binary
	rel     addr.Rel
	labels  []labels.Label // innermost first
	isLabel []bool         // by index in Functions
}

// name fills in the functions of frames, and says what stands in the way.
func name(frames []*Frame) (notes []string) {
	var binaries []*space.Binary
	framesOf := map[*space.Binary][]*Frame{}
	for _, f := range frames {
		if f.binary != nil && framesOf[f.binary] == nil {
			binaries = append(binaries, f.binary)
		}
		framesOf[f.binary] = append(framesOf[f.binary], f)
	}
	hints := make([]string, len(binaries))
	var workers sync.WaitGroup
	for i, binary := range binaries {
		workers.Go(func() { hints[i] = nameIn(binary, framesOf[binary]) })
	}
	workers.Wait()
	for _, hint := range hints {
		if hint != "" {
			notes = append(notes, hint)
		}
	}
	return notes
}

func nameIn(binary *space.Binary, frames []*Frame) (hint string) {
	module, lacksNames := locate.BaseName(binary.Path), false
	for _, f := range frames {
		start := f.rel
		if m := binary.Module; m != nil {
			loc := m.Resolve(f.rel.File(m.File.Base))
			f.Functions = loc.Frames
			f.mergeLabels()
			start, _ = loc.Start.Rel(m.File.Base)
		}
		outermost := &f.Functions[len(f.Functions)-1]
		lacksNames = lacksNames || outermost.Function == ""
		f.Module, outermost.Function = module, cmp.Or(outermost.Function, symbols.Placeholder(module, start))
	}
	if binary.Err != nil {
		return binary.Err.Error()
	}
	if hint = advice.OnSymbols(binary.Module, lacksNames); hint != "" {
		return fmt.Sprintf("%s: %s", binary.Path, hint)
	}
	return ""
}

// labelMethod is the method of a label.
const labelMethod = "label"

// mergeLabels puts the frame's labels among its functions. One with no push address is from the frame's own call.
func (f *Frame) mergeLabels() {
	chain := labels.Visible(f.Functions)
	f.Functions, f.isLabel = slices.Clone(chain), make([]bool, len(chain))
	depth := 0
	for _, label := range slices.Backward(f.labels) {
		push := labels.Visible(f.binary.Module.Lookup(cmp.Or(label.Push, f.rel)).Frames)
		depth = max(depth, labels.Depth(chain, push))
		at := max(len(chain)-depth, 0)
		f.Functions, f.isLabel = slices.Insert(f.Functions, at, symbols.Frame{Function: label.Name, File: push[0].File, Line: push[0].Line}), slices.Insert(f.isLabel, at, true)
	}
}

// IsLabel reports whether the ith of Functions is a label.
func (f *Frame) IsLabel(i int) bool { return i < len(f.isLabel) && f.isLabel[i] }
