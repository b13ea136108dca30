package disasm

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// x86asm does not know these, and many functions start with one.
var landingPads = map[string]string{"\xf3\x0f\x1e\xfa": "endbr64", "\xf3\x0f\x1e\xfb": "endbr32"}

func x86Decoder(text insn.Text) decoder {
	return func(at addr.File) (insn.Instruction, string) {
		in, x := text.DecodeX86(at)
		data := text.BytesAt(at)[:in.Size]
		if name, ok := landingPads[string(data)]; ok {
			return in, name
		}
		// Where it knows only the size, DecodeX86 makes up an instruction that has no opcode.
		if x.Opcode == 0 && (x.Op == 0 || x.Op == x86asm.NOP || x.Op == x86asm.FWAIT) {
			return in, byteRow(data)
		}
		return in, x86asm.IntelSyntax(x, uint64(at), nil)
	}
}
