// Package framedata unwinds 32-bit Windows code by its FPO and frame-data
// records, which a PDB or a Breakpad symbol file holds.
//
// A record gives the size of a frame, but not the arguments that are pushed on top of it, and holds in
// neither prologue nor epilogue. The function's code fills those gaps where it is at hand. What stays
// open is stated as a range for the walk to search. A Table is safe for concurrent use.
package framedata

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxNesting bounds the records that lie within each other. Compilers write one for each step of a prologue.
const maxNesting = 64

// Kind is the type of a record, numbered as Microsoft and Breakpad do.
type Kind uint8

// The kinds of record that describe user code.
const (
	FPO       Kind = 0 // sizes alone; the function has no frame pointer
	Standard  Kind = 3 // sizes alone; it has one
	FrameData Kind = 4 // with a program
)

// Record describes the frame over a range of code. Sizes are in bytes.
type Record struct {
	Start                     addr.Rel
	Size, Prologue            uint32
	Params, SavedRegs, Locals uint32
	MaxStack                  uint32
	Kind                      Kind
	UsesEBP                   bool // of FPO: as one of the saved registers
	Program                   string
}

func (r *Record) covers(a addr.Rel) bool { return a >= r.Start && uint32(a-r.Start) < r.Size }

// nest is records in order of address, each before those that lie within it.
type nest []nested

type nested struct {
	Record
	outer int32 // index; -1 for a whole function
}

// find returns the innermost record that covers a and the outermost around that, or nil.
func (n nest) find(a addr.Rel) (inner, function *Record) {
	i := sort.Search(len(n), func(i int) bool { return n[i].Start > a }) - 1
	for ; i >= 0; i = int(n[i].outer) {
		if r := &n[i].Record; r.covers(a) {
			inner, function = cmp.Or(inner, r), r
		}
	}
	return inner, function
}

// Table is a module's records.
type Table struct {
	text           insn.Text
	base           addr.File
	programs, fpos nest // where both cover an address, the first count
	damage         error

	mu       sync.Mutex
	surveys  map[addr.Rel]*survey // by the function's start
	surveyed int                  // instructions in those
}

// New sorts records into a table for a binary that is linked at base. Its text may have no bytes.
// damage is what Coverage reports, if not all records could be read.
func New(records []Record, damage error, base addr.File, text insn.Text) *Table {
	t := &Table{text: text, base: base, damage: damage}
	slices.SortStableFunc(records, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.Size, a.Size), cmp.Compare(a.SavedRegs, b.SavedRegs))
	})
	var open [2][]int32
	for _, r := range records {
		list, around := &t.programs, &open[0]
		if r.Kind != FrameData {
			list, around = &t.fpos, &open[1]
		}
		outer := int32(-1)
		for ; len(*around) > 0; *around = (*around)[:len(*around)-1] {
			if i := (*around)[len(*around)-1]; (*list)[i].covers(r.Start) {
				outer = i
				break
			}
		}
		switch {
		case r.Size == 0, outer >= 0 && (*list)[outer].Record == r: // folded functions repeat theirs
		case len(*around) == maxNesting:
			t.damage = cmp.Or(t.damage, fmt.Errorf("the records at %#x are nested more than %d deep", uint32(r.Start), maxNesting))
		default:
			*around, *list = append(*around, int32(len(*list))), append(*list, nested{r, outer})
		}
	}
	return t
}

func (t *Table) find(at addr.File) (inner, function *Record) {
	a, ok := at.Rel(t.base)
	if !ok {
		return nil, nil
	}
	if inner, function = t.programs.find(a); inner != nil {
		return inner, function
	}
	return t.fpos.find(a)
}

// Records yields every record, each kind in order of address.
func (t *Table) Records() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for _, list := range []nest{t.programs, t.fpos} {
			for i := range list {
				if !yield(&list[i].Record) {
					return
				}
			}
		}
	}
}

// FunctionAt implements rule.Table.
func (t *Table) FunctionAt(a addr.File) (start addr.File, size uint64, ok bool) {
	_, function := t.find(a)
	if function == nil {
		return 0, 0, false
	}
	return function.Start.File(t.base), uint64(function.Size), true
}

// Params returns the size of the arguments that the function at a declares on the stack.
func (t *Table) Params(a addr.File) uint32 {
	if _, function := t.find(a); function != nil {
		return function.Params
	}
	return 0
}

// Coverage implements rule.Table.
func (t *Table) Coverage() (rule.Coverage, error) {
	var coverage rule.Coverage
	for r := range t.Records() {
		if _, function := t.find(r.Start.File(t.base)); function == r {
			coverage.Entries++
			coverage.CoveredBytes += uint64(r.Size)
		}
	}
	return coverage, t.damage
}

// Row implements rule.Source. Where the return address has to be searched for, it gives the first place to look.
func (t *Table) Row(at rule.Place, row *rule.Row) error {
	var f Frame
	err := t.Frame(at, &f)
	if err == nil {
		*row = f.Row
	}
	return err
}
