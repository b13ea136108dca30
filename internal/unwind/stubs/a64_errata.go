package stubs

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const anyA64 = "?? ?? ?? ??"

var (
	// The header of a lazy PLT, as every linker writes it: stp x16, x30, [sp, #-16]!; adrp; ldr; add; br x17.
	a64PLTHeader = compile("f0 7b bf a9", anyA64, anyA64, anyA64, "20 02 1f d6")
	// mov x8, #220 or #435; svc; cmp x0, #0; b.eq.
	a64Clones = []pattern{
		compile("88 1b 80 d2 01 00 00 d4", "1f 00 00 f1", "?? 00 00 54"),
		compile("68 36 80 d2 01 00 00 d4", "1f 00 00 f1", "?? 00 00 54"),
	}
	// A landing pad; mov x29, #0; mov x30, #0.
	a64ProcessStart = compile("?? ?? 03 d5 1d 00 80 d2 1e 00 80 d2")
	// ldp x17, x30, [sp], #16; br x16.
	a64ResolverEnd = compile("f1 7b c1 a8 00 02 1f d6")
	// mov x29, #0; mov x0, xN; blr.
	a64ThreadStart = compile("1d 00 80 d2 e0 03 ?? aa ?? ?? 3f d6")
)

// ARM64Errata knows where glibc's tables mislead. Those of clone give the new thread its creator's
// caller. Those of _start give one to its first instruction, and none to its jump to main. Those
// of _dl_runtime_resolve leave out what the PLT has pushed.
type ARM64Errata struct {
	insn.Text
	Entry    addr.File
	Analysis rule.Source
}

// Row implements rule.Source.
func (s ARM64Errata) Row(at rule.Place, row *rule.Row) error {
	if s.Arch != arch.ARM64 {
		return rule.ErrNotCovered
	}
	if s.inResolver(at.Addr &^ 3) {
		return s.Analysis.Row(at, row)
	}
	if at.InCall {
		return rule.ErrNotCovered
	}
	for i := range a64Clones {
		if index, ok := a64Clones[i].locate(s.Text, at.Addr, 4); ok && index > 0 {
			row.SetEntry(s.Arch)
			row.Cloned = true
			return nil
		}
	}
	switch {
	case a64ThreadStart.matches(s.BytesAt(at.Addr)), at.Addr == s.Entry && a64ProcessStart.matches(s.BytesAt(at.Addr)):
		row.SetOutermost(s.Arch)
	case at.Addr-s.Entry < 4*maxEntryLength && (s.wrapsMain(at.Addr) || s.wrapsMain(at.Addr-4)):
		row.SetEntry(s.Arch)
	default:
		return rule.ErrNotCovered
	}
	return nil
}

func (s ARM64Errata) inResolver(a addr.File) bool {
	const maxLength = 40
	bytes := s.BytesAt(a - 4)
	for i := 0; i < 4*maxLength && i < len(bytes); i += 4 {
		if a64ResolverEnd.matches(bytes[i:]) {
			return true
		}
		if i > 0 && i+4 <= len(bytes) {
			if flow := s.FlowAt(a - 4 + addr.File(i)).Flow; flow != insn.Next && flow != insn.Call {
				break
			}
		}
	}
	return false
}

// wrapsMain reports whether a hint and a jump follow the two calls that end _start.
func (s ARM64Errata) wrapsMain(a addr.File) bool {
	_, hint := s.DecodeARM64(a)
	return endsA64Start(s.Text, a) && hint&0xfffff01f == 0xd503201f && s.FlowAt(a+4).Flow == insn.Jump
}

// endsA64Start reports whether two calls come just before a: of __libc_start_main, and of abort.
func endsA64Start(t insn.Text, a addr.File) bool {
	return t.Arch == arch.ARM64 && t.FlowAt(a-8).Flow == insn.Call && t.FlowAt(a-4).Flow == insn.Call
}
