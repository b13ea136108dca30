package disasm

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/arch/arm/armasm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

var (
	conditions = [...]string{"eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", insn.Always: ""}
	registers  = [...]string{"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "sl", "fp", "ip", "sp", "lr", "pc"}
)

func (c Code) armDecoder(text insn.Text) decoder {
	thumb, marked := c.IsThumb(c.Start)
	if !marked {
		thumb, _ = (&insn.ARMText{Text: text}).GuessThumb(c.Start.File(0))
	}
	var it uint8
	return func(at addr.File) (insn.Instruction, string) {
		isCode := true
		if marked {
			thumb, isCode = c.IsThumb(addr.Rel(at))
		}
		data := text.BytesAt(at)
		switch {
		case isCode && thumb:
			in := text.DecodeARM(at|1, it)
			it = in.NextIT
			return in.Instruction, thumbText(in, data[:in.Size])
		case at&3 == 2 && len(data) >= 2:
			return insn.Instruction{Size: 2}, byteRow(data[:2])
		case len(data) < 4:
			return insn.Instruction{}, ""
		case !isCode:
			return insn.Instruction{Size: 4}, fmt.Sprintf(".word 0x%08x", binary.LittleEndian.Uint32(data))
		}
		in := text.DecodeARM(at, 0).Instruction
		return in, a32Text(in, data)
	}
}

func a32Text(in insn.Instruction, data []byte) string {
	armDecoding.Lock()
	defer armDecoding.Unlock()
	decoded, err := armasm.Decode(data, armasm.ModeARM)
	if err != nil {
		return fmt.Sprintf(".inst 0x%08x", binary.LittleEndian.Uint32(data))
	}
	line := armasm.GNUSyntax(decoded)
	if _, direct := decoded.Args[0].(armasm.PCRel); direct && hasTarget(in) {
		mnemonic, _, _ := strings.Cut(line, " ")
		return mnemonic + " " + (in.Target &^ 1).String()
	}
	return line
}

// thumbText spells out what package insn knows in full: calls, jumps, and how a frame is made and left.
func thumbText(in insn.ARMInstruction, data []byte) string {
	const bxLR, bxPC = 0x4770, 0x4778
	c := cursor.New("code", data)
	first, condition := c.U16(), conditions[in.Cond]
	target := " " + (in.Target &^ 1).String()
	switch {
	case first == bxLR, first == bxPC:
		return "bx" + condition + " " + registers[first>>3&15]
	case first&0xf500 == 0xb100:
		return [...]string{"cbz ", "cbnz "}[first>>11&1] + registers[first&7] + "," + target
	case in.Flow == insn.Call && in.Target&1 == 0:
		return "blx" + condition + target
	case in.Flow == insn.Call:
		return "bl" + condition + target
	case in.Flow == insn.Jump:
		return "b" + condition + target
	case first&0xfe00 == 0xb400, first == 0xe92d:
		return "push" + condition + registerList(in.List)
	case first&0xfe00 == 0xbc00, first == 0xe8bd:
		return "pop" + condition + registerList(in.List)
	case len(data) == 4:
		return fmt.Sprintf(".inst.w 0x%04x%04x", first, c.U16())
	}
	return fmt.Sprintf(".inst.n 0x%04x", first)
}

func registerList(list uint16) string {
	var names []string
	for i, name := range registers {
		if list>>i&1 != 0 {
			names = append(names, name)
		}
	}
	return " {" + strings.Join(names, ", ") + "}"
}
