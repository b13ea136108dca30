// Package insn decodes the machine code of x86, x86-64, arm64 and 32-bit ARM, as far as unwinding needs it:
// an instruction's size, where control goes from it, and what it does to the registers and the stack.
//
// It does no I/O. Everything in it is safe for concurrent use.
package insn

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// Text is a binary's machine code.
type Text struct {
	Arch   arch.Arch
	System arch.System
	// BytesAt returns what is loaded at an address, up to the end of its segment.
	BytesAt func(addr.File) []byte
}

// Flow is where control goes from an instruction.
type Flow uint8

// The kinds of Flow.
const (
	Undecoded Flow = iota
	Next
	Call
	CallIndirect
	Branch // to its target, or on
	Jump
	JumpIndirect
	Returns
	Traps
)

// Instruction is what all architectures' instructions have in common.
type Instruction struct {
	Flow   Flow
	Size   addr.File
	Target addr.File // of a call, a branch or a jump
	PopsFP bool      // x86's leave, or its pop of the frame pointer
}

// IsCall reports whether the instruction is a call, direct or not.
func (in Instruction) IsCall() bool { return in.Flow == Call || in.Flow == CallIndirect }

// FlowAt reads no more of an instruction than its size and where it leads. It is not for 32-bit ARM.
func (t Text) FlowAt(a addr.File) (in Instruction) {
	switch t.Arch {
	case arch.AMD64:
		in, _ = t.Outline(a)
	case arch.I386:
		in, _ = t.DecodeX86(a)
	case arch.ARM64:
		in, _ = t.DecodeARM64(a)
	}
	return in
}

// WindowsPreserved has a bit for each register that an x86-64 callee must keep on Windows: rbx, rsi, rdi, rbp, r12 to r15.
const WindowsPreserved = 0xf<<3 | 0xf<<12

// AMD64Register turns a register's number in machine code into DWARF's.
func AMD64Register(encoded uint8) arch.Reg {
	return [16]arch.Reg{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}[encoded&15]
}
