// Package ehabi decodes .ARM.exidx and .ARM.extab into unwind rules.
//
// It owns the index search and the opcodes of Arm's exception handling ABI (IHI 0038). An entry
// describes only its function's body: whether it holds at an instruction is for the caller to judge. A
// Table is safe for concurrent use.
package ehabi

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	entrySize = 8
	// cantUnwind stops exceptions. Linkers give it to all code that has no entry, so it marks no outermost frame.
	cantUnwind = 1
	compact    = 1 << 31
)

// Index says where .ARM.exidx is.
type Index struct {
	Addr addr.File
	Size uint64
	// CodeEnd is where the last entry's code ends, which the index does not say.
	CodeEnd addr.File
}

// Table is a binary's index, with the entries that it points to. Making one reads none of them.
type Table struct {
	Index
	entries []byte
	bytesAt func(addr.File) []byte
}

// New reads the index in place. bytesAt returns what is loaded at an address.
func New(index Index, bytesAt func(addr.File) []byte) *Table {
	entries := bytesAt(index.Addr)
	return &Table{index, entries[:min(index.Size, uint64(len(entries)))], bytesAt}
}

type entry struct {
	start, end addr.File
	content    uint32
	contentAt  addr.File
}

// Row implements rule.Source.
func (t *Table) Row(at rule.Place, row *rule.Row) error {
	e, ok := t.find(at.Addr)
	if !ok {
		return rule.ErrNotCovered
	}
	return t.decode(e, row)
}

// FunctionAt implements rule.Table. Linkers merge the entries of neighbours that unwind alike.
func (t *Table) FunctionAt(a addr.File) (start addr.File, size uint64, ok bool) {
	e, ok := t.find(a)
	return e.start, uint64(e.end - e.start), ok
}

// Coverage implements rule.Table.
func (t *Table) Coverage() (rule.Coverage, error) {
	coverage := rule.Coverage{HasSearchTable: true}
	var first error
	if held := uint64(t.count()) * entrySize; held != t.Size {
		first = fmt.Errorf(".ARM.exidx: whole entries fill %d of its %d bytes", held, t.Size)
	}
	var row rule.Row
	for i := range t.count() {
		switch e := t.entry(i); {
		case e.content == cantUnwind:
		case e.end < e.start:
			first = cmp.Or(first, fmt.Errorf(".ARM.exidx+%#x: the entry is out of order", i*entrySize))
		default:
			if err := t.decode(e, &row); err == nil {
				coverage.Entries++
				coverage.CoveredBytes += uint64(e.end - e.start)
			} else if err != rule.ErrNotCovered { //nolint:errorlint // it is never wrapped
				first = cmp.Or(first, err)
			}
		}
	}
	return coverage, first
}

func (t *Table) count() int { return len(t.entries) / entrySize }

func (t *Table) find(a addr.File) (entry, bool) {
	after := sort.Search(t.count(), func(i int) bool { return t.start(i) > a })
	if after == 0 {
		return entry{}, false
	}
	e := t.entry(after - 1)
	return e, e.content != cantUnwind && e.start <= a && a < e.end
}

func (t *Table) word(offset int) (uint32, addr.File) {
	c := cursor.At(".ARM.exidx", t.entries, uint64(offset))
	return c.U32(), t.Addr + addr.File(offset)
}

func (t *Table) start(i int) addr.File { return prel31(t.word(i*entrySize)) &^ 1 }

func (t *Table) entry(i int) entry {
	e := entry{start: t.start(i), end: t.CodeEnd}
	if i+1 < t.count() {
		e.end = t.start(i + 1)
	}
	e.content, e.contentAt = t.word(i*entrySize + 4)
	return e
}

// prel31 resolves an offset of 31 bits from its own address.
func prel31(word uint32, at addr.File) addr.File {
	return addr.File(uint32(at) + uint32(int32(word<<1)>>1))
}

func (t *Table) decode(e entry, row *rule.Row) error {
	ops, err := t.opcodes(e)
	if err == nil {
		err = execute(ops, row)
	}
	if err != nil && err != rule.ErrNotCovered { //nolint:errorlint // it is never wrapped
		return fmt.Errorf("the entry for %v: %w", e.start, err)
	}
	return err
}

// opcodes gathers an entry's bytes in the order in which they run (sections 7.2, 7.3 and 10.2).
func (t *Table) opcodes(e entry) ([]byte, error) {
	word, c := e.content, cursor.New(".ARM.exidx", nil)
	if word&compact == 0 {
		c = cursor.New(".ARM.extab", t.bytesAt(prel31(word, e.contentAt)))
		word = c.U32()
	}
	first, more := 1, uint32(0)
	switch model := word >> 24; {
	case word&compact == 0:
		// A personality routine's address. Those of gcc, clang and Rust all keep their opcodes like this.
		word = c.U32()
		more = word >> 24
	case model == 0x81, model == 0x82:
		first, more = 2, word>>16&0xff
	case model != 0x80:
		return nil, fmt.Errorf("unknown compact model %#x", model)
	}
	ops := binary.BigEndian.AppendUint32(nil, word)[first:]
	for range more {
		ops = binary.BigEndian.AppendUint32(ops, c.U32())
	}
	return ops, c.Err()
}
