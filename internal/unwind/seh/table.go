// Package seh turns the unwind data of 64-bit Windows, .pdata and .xdata, into rows.
//
// It owns the search of the function table, the unwind codes of x86-64 and arm64, and x86-64's
// epilogues, which only the code shows. Nothing is read before it is asked for. A Table is safe for
// concurrent use.
package seh

import (
	"cmp"
	"iter"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxParts bounds the entries that are joined into one function, on either side of an address.
const maxParts = 1024

// Table is an image's exception directory, searched in place. It is a rule.Table and a rule.Lister.
type Table struct {
	text      insn.Text
	base      addr.File
	entries   []byte
	entrySize int
}

// entry is a RUNTIME_FUNCTION: a function, or a part of one.
type entry struct {
	start addr.Rel
	size  uint32
	data  uint32 // the RVA of its unwind data or, by its low bits, something else
}

// New returns the table of an x86-64 or arm64 image that is linked at base.
func New(text insn.Text, base addr.File, entries []byte) *Table {
	t := &Table{text: text, base: base, entries: entries, entrySize: 12}
	if text.Arch == arch.ARM64 {
		t.entrySize = 8
	}
	return t
}

func (t *Table) len() int { return len(t.entries) / t.entrySize }

func (t *Table) at(a uint32) cursor.Cursor {
	return cursor.New(".xdata", t.text.BytesAt(addr.Rel(a).File(t.base)))
}

func (t *Table) cursor(i int) cursor.Cursor {
	return cursor.At(".pdata", t.entries, uint64(i*t.entrySize))
}

func (t *Table) entry(i int) entry {
	c := t.cursor(i)
	if t.text.Arch == arch.ARM64 {
		return t.readARM64Entry(&c)
	}
	return readAMD64Entry(&c)
}

// find returns the entry that covers a, and its index.
func (t *Table) find(a addr.File) (e entry, i int, ok bool) {
	rel, ok := a.Rel(t.base)
	i = sort.Search(t.len(), func(i int) bool {
		c := t.cursor(i)
		return addr.Rel(c.U32()) > rel
	}) - 1
	if !ok || i < 0 {
		return entry{}, 0, false
	}
	e = t.entry(i)
	return e, i, uint32(rel-e.start) < e.size
}

// frameAt describes the frame at a place that e covers.
func (t *Table) frameAt(e entry, at rule.Place, f *frame) error {
	offset := uint32(at.Addr - e.start.File(t.base))
	f.reset(t.text.Arch)
	if t.text.Arch == arch.ARM64 {
		return t.undoARM64(e, offset, f)
	}
	if !at.InCall && t.finishEpilogue(e, at.Addr, f) {
		return nil
	}
	return t.undoAMD64(e, offset, f)
}

// Row implements rule.Source.
func (t *Table) Row(at rule.Place, row *rule.Row) error {
	e, _, ok := t.find(at.Addr)
	if !ok {
		return rule.ErrNotCovered
	}
	var f frame
	if err := t.frameAt(e, at, &f); err != nil {
		return err
	}
	return f.describe(row)
}

// FunctionAt implements rule.Table. Entries that are chained to one function and touch each other count as one.
func (t *Table) FunctionAt(a addr.File) (start addr.File, size uint64, ok bool) {
	e, i, ok := t.find(a)
	if !ok {
		return 0, 0, false
	}
	from, to := e.start, e.start+addr.Rel(e.size)
	if t.text.Arch == arch.AMD64 {
		primary := t.primary(e)
		for j := i - 1; j >= max(0, i-maxParts) && from != primary; j-- {
			if e = t.entry(j); e.start+addr.Rel(e.size) != from || t.primary(e) != primary {
				break
			}
			from = e.start
		}
		for j := i + 1; j < min(t.len(), i+maxParts); j++ {
			if e = t.entry(j); e.start != to || t.primary(e) != primary {
				break
			}
			to += addr.Rel(e.size)
		}
	}
	return from.File(t.base), uint64(to - from), true
}

// Coverage implements rule.Table.
func (t *Table) Coverage() (rule.Coverage, error) {
	coverage := rule.Coverage{HasSearchTable: true}
	var first error
	var f frame
	for i := range t.len() {
		e := t.entry(i)
		if e.size == 0 { // incremental linking leaves room for more
			continue
		}
		last := rule.Place{Addr: e.start.File(t.base) + addr.File(e.size) - 1, InCall: true}
		if err := t.frameAt(e, last, &f); err != nil {
			first = cmp.Or(first, err)
			continue
		}
		coverage.Entries++
		coverage.CoveredBytes += uint64(e.size)
	}
	return coverage, first
}

// Functions implements rule.Lister.
func (t *Table) Functions() iter.Seq2[addr.File, uint64] {
	return func(yield func(addr.File, uint64) bool) {
		for i := range t.len() {
			if e := t.entry(i); e.size > 0 && !yield(e.start.File(t.base), uint64(e.size)) {
				return
			}
		}
	}
}

// Rows implements rule.Lister.
func (t *Table) Rows(start addr.File, visit func(addr.File, *rule.Row)) {
	e, _, ok := t.find(start)
	if !ok {
		return
	}
	size := min(uint64(e.size), uint64(len(t.text.BytesAt(start))))
	var f, last frame
	var row rule.Row
	for a := start; uint64(a-start) < size; a += max(1, t.text.Decode(a, 0).Size) {
		if t.frameAt(e, rule.Place{Addr: a}, &f) != nil {
			f = frame{lost: true}
		}
		if f != last {
			if f.describe(&row) != nil {
				row = rule.Row{}
			}
			visit(a, &row)
			last = f
		}
	}
}
