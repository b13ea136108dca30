package code

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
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
func (t Text) ShapeAt(start addr.File) Shape {
	const maxInstructions = 512
	type path struct {
		at    addr.File
		depth int64 // bytes pushed since start
	}
	// A loop with no way out, or code too long to follow, is the body of a function.
	verdict, seen := Framed, map[addr.File]bool{}
	for pending := []path{{at: start}}; len(pending) > 0 && len(seen) < maxInstructions; {
		p := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[p.at] {
			continue
		}
		seen[p.at] = true
		in, x := t.DecodeX86(p.at)
		to, from := x.Args[0], x.Args[1]
		amount, constant := from.(x86asm.Imm)
		switch {
		case in.Flow == Undecoded:
			if verdict == Framed {
				verdict = Unclear
			}
			continue
		case in.Flow == Traps:
			continue
		case in.Flow == Returns, x.Op == x86asm.PUSH && to == x86asm.RBP:
			if p.depth != 0 {
				return Unclear
			}
			return Frameless
		case x.Op == x86asm.MOV && to == x86asm.RBP && from == x86asm.RSP:
			return PushedFP
		case in.Flow == Call, in.Flow == CallIndirect, x.Op == x86asm.LEAVE, x.Op == x86asm.POP && to == x86asm.RBP,
			x.Op == x86asm.MOV && to == x86asm.RSP && from == x86asm.RBP:
			return Framed
		case in.Flow == JumpIndirect:
			if p.depth == 0 {
				verdict = Dispatches
			}
			continue
		case in.Flow == Jump:
			pending = append(pending, path{in.Target, p.depth})
			continue
		case in.Flow == Branch:
			pending = append(pending, path{in.Target, p.depth})
		case x.Op == x86asm.PUSH:
			p.depth += 8
		case x.Op == x86asm.POP:
			p.depth -= 8
		case to != x86asm.RSP, x.Op == x86asm.CMP, x.Op == x86asm.TEST:
		case x.Op == x86asm.SUB && constant:
			p.depth += int64(amount)
		case x.Op == x86asm.ADD && constant:
			p.depth -= int64(amount)
		default:
			p.depth = 1 << 40 // not known
		}
		pending = append(pending, path{p.at + in.Size, p.depth})
	}
	return verdict
}

// FollowsCall reports whether x86 code has a call that ends at a.
func (t Text) FollowsCall(a addr.File) bool {
	for size := addr.File(2); size <= 7; size++ {
		if in := t.decode(a - size); in.Size == size && (in.Flow == Call || in.Flow == CallIndirect) {
			return true
		}
	}
	return false
}
