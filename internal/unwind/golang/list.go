package golang

import (
	"iter"
	"reflect"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Functions implements rule.Lister.
func (c *Code) Functions() iter.Seq2[addr.File, uint64] {
	return func(yield func(addr.File, uint64) bool) {
		for i := range c.Table.Len() {
			if f, ok := c.Table.Func(i); ok && f.Size() > 0 && !yield(f.Entry, f.Size()) {
				return
			}
		}
	}
}

// Rows implements rule.Lister. A switch of stacks has no row, nor has code whose row holds only at calls.
func (c *Code) Rows(start addr.File, visit func(addr.File, *rule.Row)) {
	var row, inCall rule.Row
	f, ok := c.Table.FuncAt(start)
	if !ok || (Switches{c}).Row(rule.Place{Addr: start}, &row) == nil {
		visit(start, &row)
		return
	}
	for a := range f.SPChanges() {
		if c.Row(rule.Place{Addr: a}, &row) != nil || c.Row(rule.Place{Addr: a, InCall: true}, &inCall) != nil || !reflect.DeepEqual(&row, &inCall) {
			row = rule.Row{}
		}
		visit(a, &row)
	}
}
