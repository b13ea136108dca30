package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/stubs"
)

// maxLeaves bounds the verdicts on generated code that are kept.
const maxLeaves = 1 << 14

// CodeReader is a Space that can show its generated code.
type CodeReader interface {
	// CodeAt returns some of the bytes from a on, or none. They are valid until the next call.
	CodeAt(a addr.Runtime) []byte
}

// NewGenerated returns the module of one generated function, which starts at base.
// It returns nil if the function's table, an .eh_frame, does not cover that address.
func NewGenerated(a arch.Arch, base addr.File, ehFrame cfi.Section) *Module {
	table := cfi.NewEHFrame(a, ehFrame, cfi.Header{})
	if _, _, ok := table.FunctionAt(base); !ok {
		return nil
	}
	return generatedModule(a, base, source{".eh_frame", EHFrame, ready(table)})
}

// NewTrampoline returns the module of one of CPython's trampolines, or nil if text is none.
// Where the code could not be read, text is nil and the size decides.
func NewTrampoline(a arch.Arch, text []byte, size uint64) *Module {
	if t := stubs.FindTrampoline(a, text, size); t != nil {
		return generatedModule(a, 0, source{"trampoline", Stub, ready(t)})
	}
	return nil
}

func generatedModule(a arch.Arch, base addr.File, s source) *Module {
	text := insn.Text{Arch: a, BytesAt: func(addr.File) []byte { return nil }}
	return &Module{base: base, noCode: true, text: text, sources: []source{s}}
}

// leaf is an interruption of generated code. The same place with the same
// return address on top of the stack is taken to be the same code.
type leaf struct {
	pc  addr.Runtime
	top uint64
}

// stepGenerated leaves generated code that was interrupted with what looks like a return address on top
// of the stack. That is its caller's if it has no frame record yet, or any more, and otherwise a stale word.
func (w *Walker) stepGenerated(s *state, f *Frame) End {
	reader, readable := w.space.(CodeReader)
	if !readable || !f.Region.Generated || f.Region.Module != nil || s.inCall || w.arch != arch.AMD64 {
		return NoRule
	}
	top, _ := w.mem.word(s.sp, w.wordSize)
	shape, ok := w.leaves[leaf{s.pc, top}]
	if !ok {
		text := insn.Text{Arch: w.arch, BytesAt: func(a addr.File) []byte { return reader.CodeAt(addr.Runtime(a)) }}
		shape = stubs.ShapeAt(text, addr.File(s.pc))
		if shape == stubs.Dispatches {
			if shape = stubs.Framed; text.FollowsCall(addr.File(top)) {
				shape = stubs.Frameless
			}
		}
		if w.leaves == nil || len(w.leaves) == maxLeaves {
			w.leaves = map[leaf]stubs.Shape{}
		}
		w.leaves[leaf{s.pc, top}] = shape
	}
	switch {
	case shape == stubs.Frameless:
		return w.step(s, &rule.Rule{Kind: rule.FromSP, CFAOffset: 8, RASlot: -8})
	case shape == stubs.PushedFP && top == s.fp:
		return w.step(s, &rule.Rule{Kind: rule.FromSP, CFAOffset: 16, RASlot: -8})
	case shape == stubs.Framed && s.fp >= s.sp && s.fp%8 == 0:
		return w.step(s, &w.framePointerRule)
	}
	return NoRule
}
