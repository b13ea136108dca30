package analysis

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// NeverReturns reports whether a call of target is known not to come back. On 32-bit ARM only imports are known.
func NeverReturns(a Analyzer, importAt func(addr.File) string, target addr.File) bool {
	z, ok := a.(*analyzer)
	if !ok {
		return importAt != nil && isFatal(importAt(target&^1))
	}
	defer z.begin()()
	return z.callee(&instruction{Semantics: insn.Semantics{Instruction: insn.Instruction{Flow: insn.Call, Target: target}}}).fate == neverReturns
}
