// Package disasm turns machine code into text for people to read.
//
// The text comes from golang.org/x/arch, and the sizes of instructions from package insn,
// which knows more of them: an instruction that has no text is one row of data, and the rows after it
// stay in step. It does no I/O.
package disasm

import (
	"fmt"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// Code is machine code of a known architecture.
type Code struct {
	Arch  arch.Arch
	Start addr.Rel
	Bytes []byte // from Start on; the last instruction may need more of them than are asked for
	// IsThumb tells 32-bit ARM's instruction set from symbols.
	IsThumb func(addr.Rel) (thumb, known bool)
	// FunctionAt names the function that starts at an address, if one does.
	FunctionAt func(addr.Rel) string
}

// Row is an instruction, or bytes that cannot be shown as one. Addresses in its text are relative ones.
type Row struct {
	Offset, Size int
	Text         string
}

// Syntax names the notation in which an architecture's code is shown.
func Syntax(a arch.Arch) string {
	if a == arch.AMD64 || a == arch.I386 {
		return "Intel"
	}
	return "ARM"
}

// Align rounds an address down to where an instruction can start.
func Align(a arch.Arch, at addr.Rel) addr.Rel {
	switch a {
	case arch.ARM64:
		return at &^ 3
	case arch.ARM:
		return at &^ 1
	}
	return at
}

// decoder reads one instruction. Its Size is 0 if the bytes end too soon.
type decoder func(at addr.File) (insn.Instruction, string)

// Rows decodes the instructions that start in the first size bytes.
func (c Code) Rows(size int) []Row {
	// The decoders see the code as if it were linked at 0.
	start := c.Start.File(0)
	text := insn.Text{Arch: c.Arch, BytesAt: func(a addr.File) []byte {
		return c.Bytes[min(uint64(a-start), uint64(len(c.Bytes))):]
	}}
	var decode decoder
	switch c.Arch {
	case arch.ARM64:
		decode = arm64Decoder(text)
	case arch.ARM:
		decode = c.armDecoder(text)
	default:
		decode = x86Decoder(text)
	}
	var rows []Row
	for offset := 0; offset < min(size, len(c.Bytes)); {
		in, line := decode(start + addr.File(offset))
		if in.Size == 0 {
			in, line = insn.Instruction{Size: 1}, byteRow(c.Bytes[offset:][:1])
		}
		rows = append(rows, Row{offset, int(in.Size), line + c.targetName(in)})
		offset += int(in.Size)
	}
	return rows
}

func (c Code) targetName(in insn.Instruction) string {
	target, inImage := in.Target.Rel(0)
	if !inImage || !hasTarget(in) {
		return ""
	}
	if name := c.FunctionAt(Align(c.Arch, target)); name != "" {
		return " <" + name + ">"
	}
	return ""
}

func hasTarget(in insn.Instruction) bool {
	return in.Flow == insn.Call || in.Flow == insn.Jump || in.Flow == insn.Branch
}

func byteRow(data []byte) string {
	return ".byte " + strings.ReplaceAll(fmt.Sprintf("% #x", data), " ", ", ")
}
