package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/analysis"
)

// Text returns the binary's machine code.
func (m *Module) Text() insn.Text { return m.text }

// FlowAt returns where control goes from an instruction. It is not for 32-bit ARM.
func (m *Module) FlowAt(a addr.Rel) insn.Flow { return m.text.FlowAt(a.File(m.base)).Flow }

// NeverReturns reports whether a call of target is known not to come back.
func (m *Module) NeverReturns(target addr.File) bool {
	return analysis.NeverReturns(m.frames, m.importAt, target)
}
