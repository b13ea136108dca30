// Package compact decodes Apple's __unwind_info, for x86-64 and arm64.
//
// It owns the search of the section's two levels, the encodings of <mach-o/compact_unwind_encoding.h>,
// and the test of whether an instruction lies in the body that an encoding describes. Prologues and
// epilogues are left to code analysis. A Table is safe for concurrent use.
package compact

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Table is a binary's __unwind_info, with the parts of __eh_frame that it points to.
//
// Apple's targets describe no epilogues in __eh_frame either, so where there is a Table, that
// section must not serve as a source of its own.
type Table struct {
	index
	text     insn.Text
	frames   *cfi.Table
	analysis rule.Source
}

// New reads the header of info, the section's content. Its addresses count from base, that of __TEXT.
// analysis serves only Rows, for the instructions that the table does not describe.
func New(text insn.Text, base addr.File, info []byte, ehFrame cfi.Section, analysis rule.Source) *Table {
	t := &Table{newIndex(base, info), text, cfi.NewEHFrame(text.Arch, ehFrame, cfi.Header{}), analysis}
	if text.Arch != arch.AMD64 && text.Arch != arch.ARM64 {
		t.index = index{err: fmt.Errorf("%s: the encodings of %v are not supported", sectionName, text.Arch)}
	}
	return t
}

// Row implements rule.Source.
func (t *Table) Row(at rule.Place, row *rule.Row) error {
	e, err := t.find(at.Addr)
	if err == nil {
		err = t.decode(&e, at.Addr, row)
	}
	if err == nil && !t.holds(e, at, row) {
		return rule.ErrNotCovered
	}
	return err
}

// FunctionAt implements rule.Table. Linkers merge the entries of neighbours that unwind alike.
func (t *Table) FunctionAt(a addr.File) (start addr.File, size uint64, ok bool) {
	e, err := t.find(a)
	if err != nil {
		return 0, 0, false
	}
	return t.bounds(e, a)
}

func (t *Table) bounds(e entry, a addr.File) (start addr.File, size uint64, ok bool) {
	if offset, isDWARF := t.fdeOffset(e); isDWARF {
		start, size, err := t.frames.RowFrom(offset, a, nil)
		return start, size, err == nil
	}
	return e.start, uint64(e.end - e.start), e.mode() != noInformation
}

// Coverage implements rule.Table.
func (t *Table) Coverage() (rule.Coverage, error) {
	coverage := rule.Coverage{HasSearchTable: true}
	var first error
	var row rule.Row
	for e, err := range t.entries() {
		if err == nil {
			err = t.decode(&e, e.start, &row)
		}
		if err == nil {
			coverage.Entries++
			coverage.CoveredBytes += uint64(e.end - e.start)
		} else if !errors.Is(err, rule.ErrNotCovered) {
			first = cmp.Or(first, err)
		}
	}
	return coverage, first
}
