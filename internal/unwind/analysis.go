package unwind

import (
	"slices"

	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/stubs"
)

// codeAnalysis reads code that has no table.
type codeAnalysis struct {
	full rule.Source
	// The glances know only common shapes of code and no saved registers, and take a fraction of the time.
	glances []rule.Source
}

func newAnalysis(text insn.Text, full rule.Source) rule.Source {
	if full == nil {
		return nil
	}
	return &codeAnalysis{full, []rule.Source{stubs.FrameRecords{Text: text}, &stubs.BytecodeHandlers{Text: text}}}
}

// Row implements rule.Source.
func (a *codeAnalysis) Row(at rule.Place, row *rule.Row) error {
	if a.full.Row(at, row) == nil || a.glance(at, row) {
		return nil
	}
	return rule.ErrNotCovered
}

func (a *codeAnalysis) glance(at rule.Place, row *rule.Row) bool {
	return slices.ContainsFunc(a.glances, func(s rule.Source) bool { return s.Row(at, row) == nil })
}
