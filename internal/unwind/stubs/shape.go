package stubs

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// Shape is the state of a frame in x86-64 code that keeps the frame pointer whenever it calls.
type Shape uint8

// The shapes.
const (
	Unclear    Shape = iota
	Framed           // the frame pointer points at its own record
	Frameless        // the return address is on top of the stack
	PushedFP         // the caller's frame pointer is on top, and then the return address
	Dispatches       // it jumps on through a register, as an interpreter does, with the stack as it is
)

// ShapeAt tells the shape at an instruction from those that follow it.
func ShapeAt(t insn.Text, start addr.File) Shape {
	const maxInstructions = 512
	sp, fp := t.Arch.SP(), t.Arch.FP()
	type path struct {
		at    addr.File
		depth int64 // bytes pushed since start
	}
	// A loop with no way out, or code too long to follow, is the body of a function.
	shape, seen := Framed, map[addr.File]bool{}
	for pending := []path{{at: start}}; len(pending) > 0 && len(seen) < maxInstructions; {
		p := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[p.at] {
			continue
		}
		seen[p.at] = true
		in := t.Semantics(p.at)
		popped, constant := in.Adds(sp)
		switch {
		case in.Flow == insn.Undecoded:
			if shape == Framed {
				shape = Unclear
			}
			continue
		case in.Flow == insn.Traps:
			continue
		case in.Flow == insn.Returns, in.Pushes(fp, sp):
			if p.depth != 0 {
				return Unclear
			}
			return Frameless
		case in.Copies(sp, fp):
			return PushedFP
		case in.IsCall(), in.PopsFP, in.Copies(fp, sp):
			return Framed
		case in.Flow == insn.JumpIndirect:
			if p.depth == 0 {
				shape = Dispatches
			}
			continue
		case in.Flow == insn.Jump:
			pending = append(pending, path{in.Target, p.depth})
			continue
		case in.Flow == insn.Branch:
			pending = append(pending, path{in.Target, p.depth})
		case constant:
			p.depth -= popped
		default:
			p.depth = 1 << 40 // not known
		}
		pending = append(pending, path{p.at + in.Size, p.depth})
	}
	return shape
}
