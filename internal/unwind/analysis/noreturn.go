package analysis

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/unwind/code"
)

// NeverReturns reports whether a call of target is known not to come back. On 32-bit ARM only imports are known.
func NeverReturns(a Analyzer, importAt func(addr.File) string, target addr.File) bool {
	z, ok := a.(*analyzer)
	if !ok {
		return importAt != nil && isFatal(importAt(target&^1))
	}
	defer z.begin()()
	return z.callee(&instruction{Instruction: code.Instruction{Flow: code.Call, Target: target}}).fate == neverReturns
}
