package backtrace

import (
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/internal/unwind"
)

const (
	// strayCall is the method of a frame that called through a bad pointer.
	strayCall = "stray call"
	// These name code that is in no file.
	jitCode, trampolineCode = "[jit code]", "[signal trampoline]"
)

// tracer walks the threads of one process.
type tracer struct {
	space  tracedSpace
	walker *unwind.Walker
	walked []unwind.Frame // by the last walk
	end    unwind.End
	known  map[frameKey]*Frame
	frames []*Frame // those of known, in order of appearance

	readers map[*space.Binary]*labels.Binary
	pushed  map[int][]labels.Label // by index in walked
	hidden  map[int]bool           // likewise
}

type frameKey struct {
	address, pc    addr.Runtime
	method, labels string
}

func newTracer(code []event.Map, binaries binaries, read func(addr.Runtime, []byte) int) *tracer {
	return &tracer{
		space:   tracedSpace{code: code, regions: map[int]*unwind.Region{}, binaries: binaries, read: read},
		walker:  unwind.NewWalker(),
		known:   map[frameKey]*Frame{},
		readers: map[*space.Binary]*labels.Binary{},
	}
}

// walk unwinds a thread, and keeps the result for thread.
func (t *tracer) walk(s *event.Snapshot) unwind.End {
	t.space.arch = s.Arch
	if t.space.stray != nil {
		t.space.setStray(nil)
	}
	t.run(s)
	if found := len(t.walked); t.end == unwind.NoCode || t.end == unwind.BadReturnAddress && isTrampoline(&t.walked[found-1]) {
		t.space.setStray(unwind.StrayRegion(s.Arch, t.space.missed))
		t.run(s)
		// A return through a smashed stack looks the same, but then the callers lead nowhere.
		if t.end != unwind.Whole && t.end != unwind.LeftStack && t.firstMissing() < 0 {
			t.walked, t.end = t.walked[:min(found+1, len(t.walked))], unwind.NoCode
		}
	}
	t.findLabels(&s.Memory)
	return t.end
}

func (t *tracer) run(s *event.Snapshot) {
	t.walked, t.end = t.walker.Walk(&t.space, s.Arch, &s.Regs, &s.Memory, t.walked[:0])
}

// isTrampoline reports whether a signal handler returns to f. No other caller is looked up exactly.
func isTrampoline(f *unwind.Frame) bool {
	return f.Address == f.PC && f.Method != unwind.Registers && f.Method != unwind.SignalContext
}

// firstMissing returns the index of the first frame whose file could not be read, or -1.
func (t *tracer) firstMissing() int {
	for i := range t.walked {
		if binary, ok := t.walked[i].Region.Owner.(*space.Binary); ok && binary.Err != nil {
			return i
		}
	}
	return -1
}

// thread returns the last walk. leftStack explains one that needed memory which was not there.
func (t *tracer) thread(tid int, name, leftStack string) Thread {
	walked, incomplete := t.walked, t.explainEnd(leftStack)
	if missing := t.firstMissing(); missing >= 0 {
		// Without its file, nothing tells whether the frame pointer is the frame's own or skips a caller.
		walked, incomplete = walked[:missing+1], noFile(walked[missing].Region.Owner.(*space.Binary))
	}
	return Thread{TID: tid, Name: name, Frames: t.collect(walked), Incomplete: incomplete}
}

func noFile(binary *space.Binary) string {
	return "no usable file for " + locate.BaseName(binary.Path)
}

// explainEnd is empty if the last walk was whole.
func (t *tracer) explainEnd(leftStack string) string {
	switch t.end {
	case unwind.Whole:
		return ""
	case unwind.LeftStack:
		return leftStack
	}
	return t.end.String()
}

// collect returns the frames of the first part of the last walk.
func (t *tracer) collect(walked []unwind.Frame) []*Frame {
	frames := make([]*Frame, 0, len(walked))
	for i := range walked {
		if t.hidden[i] {
			continue
		}
		method := walked[i].Method.String()
		if i > 0 && walked[i-1].Region == t.space.stray {
			if method = strayCall; t.space.stray.Owner != nil {
				method = leafCall
			}
		}
		frames = append(frames, t.intern(&walked[i], method, t.pushed[i]))
	}
	return frames
}

func (t *tracer) intern(w *unwind.Frame, method string, pushed []labels.Label) *Frame {
	key := frameKey{address: w.Address, pc: w.PC, method: method}
	if pushed != nil {
		key.labels = fmt.Sprintf("%#v", pushed)
	}
	f := t.known[key]
	if f != nil {
		return f
	}
	f = &Frame{PC: w.PC, Method: method, labels: pushed, Functions: []symbols.Frame{{}}, Interrupted: w.Method == unwind.SignalContext}
	switch binary, inFile := w.Region.Owner.(*space.Binary); {
	case inFile:
		f.binary = binary
		f.rel, _ = w.Address.Rel(w.Region.Base)
	case isTrampoline(w):
		f.Functions[0].Function = trampolineCode
	case w.Region != t.space.stray:
		f.Functions[0].Function = jitCode
	}
	t.known[key], t.frames = f, append(t.frames, f)
	return f
}
