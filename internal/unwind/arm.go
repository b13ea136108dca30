package unwind

import (
	"github.com/skink-profiler/skink/internal/unwind/analysis/arm"
	"github.com/skink-profiler/skink/internal/unwind/ehabi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

func (b Binary) armIndex() rule.Source {
	if b.ARMIndex.Size == 0 {
		return nil
	}
	return ehabi.New(b.ARMIndex, b.BytesAt)
}

// holds checks a table's row against the code, on 32-bit ARM. An entry of .ARM.exidx describes only
// a function's body, and may be wrong. DWARF is right at calls, but clang's describes no epilogue.
func (m *Module) holds(method Method, at rule.Place, row *rule.Row) bool {
	frames, isARM := m.frames.(*arm.Analyzer)
	switch {
	case !isARM:
		return true
	case method == EHABI:
		return frames.Holds(at, row, false)
	case method == EHFrame, method == DebugFrame, method == Breakpad:
		return at.InCall && row.Regs[row.Return].How != rule.Same || frames.Holds(at, row, true)
	}
	return true
}
