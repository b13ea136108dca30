package insn

import (
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// Semantics is what an instruction does, as far as that matters to a frame.
type Semantics struct {
	Instruction
	Effects [4]Effect // in order, and without those of a call or a return on the stack
	Pops    int32     // of a return: the bytes of arguments that it removes
	Padding bool      // assemblers fill gaps with it
	Leaves  bool      // an indirect jump that is surely a tail call
	System  bool      // a call of the kernel, through the vDSO of i386
	Unequal bool      // a branch that is taken if the last comparison found a difference
	// PushesPC marks a call of the next instruction, which takes the address off the stack. Its Effects are a push's.
	PushesPC bool
	// Partial means that it does more than its Effects tell, as pusha and a far jump do.
	Partial bool
}

// Effect is one thing that an instruction does. NoReg stands for a value that is not followed.
type Effect struct {
	Op       Operation
	To, From arch.Reg
	N        int32
}

// Operation is the kind of an Effect.
type Operation uint8

// The operations.
const (
	OpNone     Operation = iota
	OpMove               // To = From + N
	OpLoad               // To = [From + N]
	OpStore              // [To + N] = From
	OpZero               // To = 0
	OpCompare            // To with From
	OpAdd                // To = From + register N
	OpSubtract           // To = From - register N
)

// Semantics decodes an instruction of x86, x86-64 or arm64.
func (t Text) Semantics(a addr.File) Semantics {
	if t.Arch == arch.ARM64 {
		return t.a64Semantics(a)
	}
	return t.x86Semantics(a)
}

func (s *Semantics) add(op Operation, to, from arch.Reg, n int32) {
	for i := range s.Effects {
		if s.Effects[i].Op == OpNone {
			s.Effects[i] = Effect{op, to, from, n}
			return
		}
	}
}

// Sets reports whether the effect writes a register.
func (e Effect) Sets(reg arch.Reg) bool {
	return e.To == reg && e.Op != OpNone && e.Op != OpStore && e.Op != OpCompare
}

// Sets reports whether the instruction writes a register.
func (s *Semantics) Sets(reg arch.Reg) bool {
	return slices.ContainsFunc(s.Effects[:], func(e Effect) bool { return e.Sets(reg) })
}

// Adds returns the constant that the instruction adds to a register, which is 0 if it leaves it alone.
// It reports false if the register is set in another way.
func (s *Semantics) Adds(reg arch.Reg) (n int64, constant bool) {
	for _, e := range s.Effects {
		if e.Sets(reg) {
			if e.Op != OpMove || e.From != reg {
				return 0, false
			}
			n += int64(e.N)
		}
	}
	return n, true
}

// Copies reports whether the first thing that the instruction does is to copy one register to another.
func (s *Semantics) Copies(from, to arch.Reg) bool {
	return s.Effects[0] == Effect{Op: OpMove, To: to, From: from}
}

// Pushes reports whether the instruction is x86's push of a register, given the stack pointer.
func (s *Semantics) Pushes(reg, sp arch.Reg) bool {
	store := s.Effects[0]
	return store.Op == OpStore && store.From == reg && s.Effects[1] == Effect{OpMove, sp, sp, store.N}
}
