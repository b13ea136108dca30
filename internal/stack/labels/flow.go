package labels

import (
	"bytes"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/unwind"
)

// maxSteps bounds the instructions that one search visits.
const maxSteps = 1 << 17

// marks are the instructions that do nothing but show where a scope starts and ends.
type marks struct{ push, pop string }

var (
	x86Marks   = marks{"\x0f\x1f\x80sk1(", "\x0f\x1f\x80sk1)"}
	arm64Marks = marks{"\x1f\x65\x8b\xd2", "\x3f\x65\x8b\xd2"}
	armMarks   = marks{"\x09\x90\xa0\xe1", "\x0a\xa0\xa0\xe1"}
	thumbMarks = marks{"\xc9\x46", "\xd2\x46"}
)

// flow is the control flow of a binary's code, as far as it has been asked for.
// On ARM an address has its lowest bit set where the code is Thumb.
type flow struct {
	module    *module.Module
	unwind    *unwind.Module
	text      insn.Text
	steps     map[addr.File]*step
	functions map[addr.File]*function // by start
	scopes    map[addr.File]*scope    // by push
}

// step is an instruction.
type step struct {
	insn.Instruction
	at     addr.File
	next   addr.File // zero if control does not go on
	nextIT uint8
	opens  int // 1 at a push mark, -1 at a pop mark
}

func (s *step) isCall() bool { return s.Flow == insn.Call || s.Flow == insn.CallIndirect }
func (s *step) jumps() bool  { return s.Flow == insn.Jump || s.Flow == insn.Branch }

func newFlow(m *module.Module) *flow {
	return &flow{
		module: m, unwind: m.Unwind(), text: m.Unwind().Text(),
		steps: map[addr.File]*step{}, functions: map[addr.File]*function{}, scopes: map[addr.File]*scope{},
	}
}

// thumbBit returns the part of a that is no part of its place in memory.
func (f *flow) thumbBit(a addr.File) addr.File {
	if f.text.Arch == arch.ARM {
		return a & 1
	}
	return 0
}

func (f *flow) opens(a addr.File) int {
	m := x86Marks
	switch {
	case f.text.Arch == arch.ARM64:
		m = arm64Marks
	case f.thumbBit(a) != 0:
		m = thumbMarks
	case f.text.Arch == arch.ARM:
		m = armMarks
	}
	switch data := f.text.BytesAt(a - f.thumbBit(a)); {
	case bytes.HasPrefix(data, []byte(m.push)):
		return 1
	case bytes.HasPrefix(data, []byte(m.pop)):
		return -1
	}
	return 0
}

// step decodes the instruction at a. it is the state of ARM's IT block.
func (f *flow) step(a addr.File, it uint8) *step {
	if s := f.steps[a]; s != nil {
		return s
	}
	in := f.text.Decode(a, it)
	s := &step{Instruction: in.Instruction, at: a, nextIT: in.NextIT, opens: f.opens(a)}
	f.steps[a] = s
	switch {
	case in.Flow == insn.Undecoded:
	case in.Conditional, in.Flow == insn.Next, in.Flow == insn.Branch:
		s.next = a + in.Size
	case s.isCall() && (in.Flow != insn.Call || !f.neverReturns(in.Target)):
		s.next = f.afterCall(s)
	}
	return s
}

// neverReturns asks the unwinder, which on ARM knows only imports. There it also follows a short callee to such a call.
func (f *flow) neverReturns(callee addr.File) bool {
	const maxLength = 64
	if f.text.Arch != arch.ARM || f.unwind.NeverReturns(callee) {
		return f.unwind.NeverReturns(callee)
	}
	in := f.text.Decode(callee, 0)
	for n := 0; n < maxLength && (in.Flow == insn.Next || in.Flow == insn.Call); n++ {
		if in.Flow == insn.Call && !in.Conditional && f.unwind.NeverReturns(in.Target) {
			return true
		}
		callee += in.Size
		in = f.text.Decode(callee, in.NextIT)
	}
	return false
}

// afterCall returns the first instruction after a call that is no padding, or zero if the function ends first.
func (f *flow) afterCall(call *step) addr.File {
	const maxPadding = 64
	next := call.at + call.Size
	for next-call.at < maxPadding && f.opens(next) == 0 {
		in := f.text.Decode(next, 0)
		if !in.IsNop {
			break
		}
		next += in.Size
	}
	if start, size, ok := f.unwind.FunctionAt(call.at - f.thumbBit(call.at)); ok && uint64(next-start) >= size || f.savesLR(next) {
		return 0
	}
	return next
}

// callAround returns the call that holds the last byte before a return address, or nil.
func (f *flow) callAround(last, thumbBit addr.File) *step {
	sizes := []addr.File{5, 2, 3, 4, 6, 7, 8}
	if f.text.Arch.LR() != arch.NoReg {
		sizes = []addr.File{4, 2}
	}
	var found addr.File
	for _, size := range sizes {
		a := last + 1 - size | thumbBit
		if s := f.steps[a]; s != nil && s.isCall() && s.Size == size {
			return s
		}
		if in := (step{Instruction: f.text.Decode(a, 0).Instruction}); found == 0 && in.isCall() && in.Size == size {
			found = a
		}
	}
	if found == 0 {
		return nil
	}
	return f.step(found, 0)
}

// visitor is told of each way to an instruction, with the number of scopes that are then open, and says whether to go on from it.
type visitor func(from, to *step, depth int) bool

// walk follows control from start, where depth scopes are open. It reports whether it has seen all that it was to.
// A way for which later is true waits until no other is left.
func (f *flow) walk(start *step, depth int, later func(from, to *step) bool, visit visitor) bool {
	type way struct {
		from, to *step
		depth    int
	}
	pending, waiting := []way{{nil, start, depth}}, []way(nil)
	for range maxSteps {
		var w way
		switch {
		case len(pending) > 0:
			w, pending = pending[len(pending)-1], pending[:len(pending)-1]
		case len(waiting) > 0:
			w, waiting = waiting[0], waiting[1:]
		default:
			return true
		}
		if !visit(w.from, w.to, w.depth) {
			continue
		}
		s := w.to
		if s.jumps() {
			pending = append(pending, way{s, f.step(s.Target, 0), w.depth})
		}
		if s.next != 0 {
			if on := (way{s, f.step(s.next, s.nextIT), w.depth + s.opens}); later != nil && later(s, on.to) {
				waiting = append(waiting, on)
			} else {
				pending = append(pending, on)
			}
		}
	}
	return false
}
