package insn

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// What follows each opcode of x86-64's first two maps; see Intel's manual, volume 2, appendix A.
//
//	.  nothing       m  ModRM          b  a byte         z  a word or a doubleword, by the operand size
//	B  ModRM and b   Z  ModRM and z    w  a word         v  z, or a quadword
//	t  a group in which only TEST has an immediate       -  left to x86asm
const (
	firstMap = "" +
		"mmmmbz--mmmmbz--" + "mmmmbz--mmmmbz--" + "mmmmbz--mmmmbz--" + "mmmmbz--mmmmbz--" +
		"----------------" + "................" + "---m----zZbB----" + "bbbbbbbbbbbbbbbb" +
		"BZ-Bmmmmmmmm-m--" + "..........------" + "----....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.--BZ-.--.---" + "mmmm------------" + "--------zz-b----" + "----..tt..--..mm"
	secondMap = "" +
		"-----------.----" + "mmmmmmmm-------m" + "--------mmmmmmmm" + "----------------" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm-----mmmm" +
		"zzzzzzzzzzzzzzzz" + "mmmmmmmmmmmmmmmm" + "---mBm-----mBm-m" + "mm-m--mmm-Bmmmmm" +
		"mmBmBBB-........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmm-"

	escape = 0x0f
)

// The registers' numbers in an encoding.
const (
	EncodedSP = 4
	EncodedFP = 5
)

// Form is the outline of an x86-64 instruction. It is found many
// times as fast as x86asm decodes, and is enough to follow the flow of control.
type Form struct {
	Size       int
	Opcode     uint16 // with the escape, if it has one
	REX, ModRM byte
}

// formOf reports false for what compilers seldom use, and near the end of b. It passes some encodings that are invalid.
func formOf(b []byte) (f Form, ok bool) {
	const maxPrefixes = 3
	if len(b) < 2*maxX86Size {
		return f, false
	}
	i, wide := 0, 4
	for ; i < maxPrefixes && (b[i] == 0x66 || b[i] == 0x2e || b[i] == 0x64 || b[i] == 0xf0 || b[i]&0xfe == 0xf2); i++ {
		if b[i] == 0x66 {
			wide = 2
		}
	}
	narrow := wide == 2
	if b[i]&0xf0 == 0x40 {
		f.REX, i = b[i], i+1
	}
	if f.REX&rexW == rexW {
		wide = 4
	}
	follows := firstMap[b[i]]
	if f.Opcode = uint16(b[i]); b[i] == escape {
		i++
		follows, f.Opcode = secondMap[b[i]], escape<<8|uint16(b[i])
	}
	i++
	switch follows {
	case 'm', 'B', 'Z', 't':
		f.ModRM = b[i]
		i += operandSize(b[i:])
	}
	switch isTest := follows == 't' && f.extension() == 0; {
	case follows == '-', narrow && f.flow() != Next, f.Opcode == 0xc7 && f.extension() != 0:
		return f, false
	case follows == 'b', follows == 'B', isTest && f.Opcode == 0xf6:
		i++
	case follows == 'w':
		i += 2
	case follows == 'v' && f.REX&rexW == rexW:
		i += 8
	case follows == 'z', follows == 'Z', follows == 'v', isTest:
		i += wide
	}
	f.Size = i
	return f, true
}

// extension is the part of the opcode that a group keeps in its ModRM byte.
func (f Form) extension() byte { return f.ModRM >> 3 & 7 }

func (f Form) flow() Flow {
	switch op := f.Opcode; {
	case op&0xfff0 == 0x70, op&0xfff0 == 0x0f80:
		return Branch
	case op == callRelative:
		return Call
	case op == 0xe9, op == 0xeb:
		return Jump
	case op == 0xc2, op == 0xc3:
		return Returns
	case op == 0xcc, op == 0xf4, op == 0x0f0b:
		return Traps
	case op == 0xff && f.extension() == 2:
		return CallIndirect
	case op == 0xff && f.extension() == 4:
		return JumpIndirect
	}
	return Next
}

// Pushes reports whether the instruction pushes a register below r8.
func (f Form) Pushes(reg byte) bool { return f.Opcode == 0x50+uint16(reg) && f.REX&1 == 0 }

// Pops reports whether the instruction pops a register below r8.
func (f Form) Pops(reg byte) bool { return f.Opcode == 0x58+uint16(reg) && f.REX&1 == 0 }

// UsesStack reports whether the instruction pushes, pops or sets the stack pointer.
func (f Form) UsesStack() bool {
	op := f.Opcode
	return op&0xfff0 == 0x50 || op == 0x68 || op == 0x6a || op == 0xc9 || op == 0xff && f.extension() == 6 || f.Sets(EncodedSP)
}

// ShrinksStack reports whether the instruction pops, or sets the stack pointer other than by subtracting a constant.
func (f Form) ShrinksStack() bool {
	const subtract = 5
	return f.Opcode&0xfff8 == 0x58 || f.Opcode == 0xc9 || f.Sets(EncodedSP) && (f.Opcode&0xfffd != 0x81 || f.extension() != subtract)
}

// Sets reports whether a move or plain arithmetic has a register below r8 for its result.
func (f Form) Sets(reg byte) bool {
	inReg, inRM := f.extension() == reg && f.REX&4 == 0, f.ModRM&0xc7 == 0xc0|reg && f.REX&1 == 0
	switch op := f.Opcode; {
	case op < 0x38 && op&7 == 1, op == 0x89, op == 0xc7, op&0xfffd == 0x81 && f.extension() != 7:
		return inRM
	case op < 0x38 && op&7 == 3, op == 0x63, op == 0x8b, op == 0x8d:
		return inReg
	case op == 0x87:
		return inReg || inRM
	}
	return f.Opcode == 0xb8+uint16(reg) && f.REX&1 == 0
}

// Outline decodes x86-64 code. The form is empty for an instruction that has none.
func (t Text) Outline(a addr.File) (Instruction, Form) {
	b := t.BytesAt(a)
	f, ok := formOf(b)
	if !ok {
		in, _ := t.DecodeX86(a)
		return in, Form{}
	}
	in := Instruction{Flow: f.flow(), Size: addr.File(f.Size), PopsFP: f.Opcode == 0xc9 || f.Pops(EncodedFP)}
	switch in.Target = a + in.Size; {
	case in.Flow != Branch && in.Flow != Jump && in.Flow != Call:
	case f.Opcode&0xfff0 == 0x70 || f.Opcode == 0xeb:
		in.Target += addr.File(int8(b[f.Size-1]))
	default:
		in.Target += addr.File(int32(binary.LittleEndian.Uint32(b[f.Size-4:])))
	}
	return in, f
}
