package unwind

import (
	"github.com/skink-profiler/skink/internal/unwind/code"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// codeAnalysis reads code that has no table.
type codeAnalysis struct {
	full rule.Source
	// The glances know only common shapes of code and no saved registers, and take a fraction of the time.
	glances []rule.Source
}

func newAnalysis(text code.Text, full rule.Source) rule.Source {
	if full == nil {
		return nil
	}
	return &codeAnalysis{full, []rule.Source{code.FrameRecords{Text: text}, &code.BytecodeHandlers{Text: text}}}
}

// Row implements rule.Source.
func (a *codeAnalysis) Row(at rule.Place, row *rule.Row) error {
	if a.full.Row(at, row) == nil || a.glance(at, row) {
		return nil
	}
	return rule.ErrNotCovered
}

func (a *codeAnalysis) glance(at rule.Place, row *rule.Row) bool {
	for _, s := range a.glances {
		if s.Row(at, row) == nil {
			return true
		}
	}
	return false
}
