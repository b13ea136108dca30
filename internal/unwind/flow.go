package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/analysis"
)

// Text returns the binary's machine code.
func (m *Module) Text() insn.Text { return m.text }

// NeverReturns reports whether a call of target is known not to come back.
func (m *Module) NeverReturns(target addr.File) bool {
	return analysis.NeverReturns(m.frames, m.importAt, target)
}
