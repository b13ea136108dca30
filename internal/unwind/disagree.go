package unwind

import (
	"iter"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxCompared bounds the addresses of one function at which two tables are compared.
const maxCompared = 256

// maxDecoded bounds the bytes of one function that are compared instruction by instruction.
const maxDecoded = 4096

// Disagreement is an address at which two tables lead to different callers. A walk follows the first.
type Disagreement struct {
	Addr          addr.File
	First, Second Description
}

type namedTable struct {
	source
	rule.Table
}

// Disagreements compares every two tables over a range of code, and yields at most one address for each function and pair.
func (m *Module) Disagreements(start addr.File, size uint64) iter.Seq[Disagreement] {
	var tables []namedTable
	for _, s := range m.sources {
		rows, _ := s.open()
		if table, isTable := rows.(rule.Table); isTable {
			if coverage, _ := table.Coverage(); coverage.Entries > 0 {
				tables = append(tables, namedTable{s, table})
			}
		}
	}
	return func(yield func(Disagreement) bool) {
		for i, first := range tables {
			for _, second := range tables[i+1:] {
				for a := start; uint64(a-start) < size; a++ {
					function, length, ok := first.FunctionAt(a)
					if !ok {
						continue
					}
					length = min(length, size)
					if d, differ := m.compare(first, second, function, length); differ && !yield(d) {
						return
					}
					a = max(a, function+addr.File(length)-1)
				}
			}
		}
	}
}

func (m *Module) compare(first, second namedTable, function addr.File, size uint64) (d Disagreement, differ bool) {
	a := m.text.Arch
	// Prologues change the rule often, so their addresses are all tried.
	step := func(offset uint64) uint64 { return 1 + min(offset/(maxCompared/2), 1)*size/(maxCompared/2) }
	// .pdata reads epilogues from the code, so it holds only at instructions that can run.
	readsCode := first.method == PData || second.method == PData
	if goTable := m.GoTable(); readsCode && goTable != nil {
		if _, inGo := goTable.FuncAt(function); inGo { // Go's entries state only the frame pointer
			return d, false
		}
	}
	if readsCode {
		step = func(offset uint64) uint64 {
			if next := m.text.Decode(function+addr.File(offset), 0).Size; next > 0 && offset < maxDecoded {
				return uint64(next)
			}
			return size
		}
	}
	var one, other rule.Row
	deepest := int32(-1)
	for offset := uint64(0); offset < size; offset += step(offset) {
		at := rule.Place{Addr: function + addr.File(offset)}
		if readsCode && m.text.Decode(at.Addr, 0).IsNop || first.Row(at, &one) != nil || second.Row(at, &other) != nil {
			continue
		}
		// .ARM.exidx has one rule for a function's body. That is right if the other table has it anywhere past the entry.
		switch same := sameCaller(a, &one, &other); {
		case same && second.method == EHABI && (one.CFA.Offset != 0 || one.CFA.Reg != a.SP()):
			return d, false
		case !same && (!differ || one.CFA.Offset > deepest):
			d = Disagreement{at.Addr, Description{Table: first.name, Rule: one.Text(a)}, Description{Table: second.name, Rule: other.Text(a)}}
			differ, deepest = true, one.CFA.Offset
		}
	}
	return d, differ
}

// sameCaller compares the stack pointer and the return address. Expressions are not compared.
func sameCaller(a arch.Arch, x, y *rule.Row) bool {
	if x.Signal || y.Signal || x.CFA.How == rule.IsExpression || y.CFA.How == rule.IsExpression {
		return true
	}
	p, q := x.Regs[x.Return], y.Regs[y.Return]
	if p.How == rule.Undefined || q.How == rule.Undefined {
		return p.How == q.How || a == arch.ARM // .ARM.exidx cannot say "outermost"
	}
	return x.CFA.Reg == y.CFA.Reg && x.CFA.Offset == y.CFA.Offset && p.How == q.How && p.Reg == q.Reg && p.Offset == q.Offset
}
