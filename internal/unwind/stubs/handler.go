package stubs

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// installContext is _URC_INSTALL_CONTEXT of the Itanium C++ ABI: the search has found code to run.
	installContext = 7
	// maxRaiserSize bounds the bytes of a function that raises or resumes an exception.
	maxRaiserSize = 4096
)

// PassesException reports whether a row is that of a function which ends in __builtin_eh_return. Of the registers
// that a callee may change, only such a one saves just those in which a handler gets its exception.
func PassesException(a arch.Arch, row *rule.Row) bool {
	switch a {
	case arch.AMD64:
		return row.EverSaved&0b111 == 0b011 // rax and rdx
	case arch.I386:
		return row.EverSaved&0b111 == 0b101 // eax and edx
	case arch.ARM64:
		return row.EverSaved&0b10011 == 0b00011 // from x0, and not as far as x4
	}
	return false
}

// InstallsHandler reports whether a is past the point at which such a function has chosen a handler or a clean-up.
// From there on, libgcc writes that frame's registers and address over those that the function saved.
func InstallsHandler(t insn.Text, function Span, a addr.File) bool {
	compared := false
	for at := function.Start; at < min(function.End, function.Start+maxRaiserSize); {
		in := t.Semantics(at)
		compared = compared || comparesWith(t, at, installContext)
		at += max(in.Size, 1)
		if compared && in.Flow == insn.Branch {
			equal := in.Target
			if in.Unequal {
				equal = at
			}
			if reaches(t, equal, a, true) {
				return true
			}
			compared = false
		}
	}
	return false
}

func comparesWith(t insn.Text, a addr.File, n uint32) bool {
	if t.Arch == arch.ARM64 {
		_, w := t.DecodeARM64(a)
		return w&0x7ffffc1f == 0x7100001f|n<<10
	}
	_, in := t.DecodeX86(a)
	return in.Op == x86asm.CMP && in.Args[1] == x86asm.Imm(n)
}
