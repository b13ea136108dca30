package compact

import (
	"iter"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Functions implements rule.Lister.
func (t *Table) Functions() iter.Seq2[addr.File, uint64] {
	return func(yield func(addr.File, uint64) bool) {
		for e, err := range t.entries() {
			if err != nil {
				continue
			}
			if start, size, ok := t.bounds(e, e.start); ok && !yield(start, size) {
				return
			}
		}
	}
}

// Rows implements rule.Lister. Outside a function's body the rows are those of code analysis.
func (t *Table) Rows(start addr.File, visit func(addr.File, *rule.Row)) {
	var row, last rule.Row
	e, err := t.find(start)
	_, size, ok := t.bounds(e, start)
	size = min(size, uint64(len(t.text.BytesAt(start))))
	if err != nil || !ok || size == 0 {
		visit(start, &row)
		return
	}
	_, isDWARF := t.fdeOffset(e)
	stillInBody := false
	for a := start; uint64(a-start) < size; {
		if stillInBody && isDWARF {
			stillInBody = t.decode(&e, a, &row) == nil && sameRow(&row, &last)
		}
		if !stillInBody {
			at := rule.Place{Addr: a}
			if stillInBody = t.Row(at, &row) == nil; !stillInBody && t.analysis.Row(at, &row) != nil {
				row = rule.Row{}
			}
			if a == start || !sameRow(&row, &last) {
				last = row
				visit(a, &row)
			}
		}
		in := effectAt(t.text, a)
		stillInBody = stillInBody && (in.Flow == insn.Next || in.Flow == insn.Branch) && in == effect{Instruction: in.Instruction}
		a += max(in.Size, 1)
	}
}

func sameRow(a, b *rule.Row) bool {
	same := func(x, y rule.Location) bool {
		return x.How == y.How && x.Reg == y.Reg && x.Offset == y.Offset && string(x.Expr) == string(y.Expr)
	}
	return slices.EqualFunc(a.Regs[:], b.Regs[:], same) && same(a.CFA, b.CFA) &&
		a.Return == b.Return && a.RedZone == b.RedZone && a.Signal == b.Signal && a.Signed == b.Signed
}
