package disasm

import (
	"fmt"
	"strings"
	"sync"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// armDecoding guards the coverage tables that armasm and arm64asm write to as they decode.
var armDecoding sync.Mutex

// Branch protection is newer than arm64asm, and many functions start and end with it.
var branchProtection = map[uint32]string{
	0xd503233f: "paciasp", 0xd503237f: "pacibsp", 0xd50323bf: "autiasp", 0xd50323ff: "autibsp",
	0xd503241f: "bti", 0xd503245f: "bti c", 0xd503249f: "bti j", 0xd50324df: "bti jc",
	0xd65f0bff: "retaa", 0xd65f0fff: "retab", 0xd50320ff: "xpaclri",
}

func arm64Decoder(text insn.Text) decoder {
	return func(at addr.File) (insn.Instruction, string) {
		if len(text.BytesAt(at)) < 4 {
			return insn.Instruction{}, ""
		}
		in, word := text.DecodeARM64(at)
		in.Size = 4
		if name, ok := branchProtection[word]; ok {
			return in, name
		}
		armDecoding.Lock()
		defer armDecoding.Unlock()
		decoded, err := arm64asm.Decode(text.BytesAt(at))
		if err != nil {
			return in, fmt.Sprintf(".inst 0x%08x", word)
		}
		line := strings.TrimSpace(arm64asm.GNUSyntax(decoded))
		if decoded.Op == arm64asm.ADRP {
			at &^= 0xfff
		}
		for _, arg := range decoded.Args {
			if distance, ok := arg.(arm64asm.PCRel); ok {
				line = strings.Replace(line, distance.String(), (at + addr.File(distance)).String(), 1)
			}
		}
		return in, line
	}
}
