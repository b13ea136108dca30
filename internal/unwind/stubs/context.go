package stubs

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// glibc's __start_context, which takes uc_link from where %rbx points.
var contextStarts = map[arch.Arch][]pattern{
	arch.AMD64: {
		compile("48 89 dc", "48 8b 3c 24", "48 85 ff"),
		compile(endbr64, "48 89 dc", "48 8b 3c 24", "48 85 ff"),
	},
}

// ContextStart knows the code that a function started by makecontext returns to. The return
// address is its first byte, so the byte before it belongs to padding or to another function.
type ContextStart struct{ insn.Text }

// Row implements rule.Source.
func (c ContextStart) Row(at rule.Place, row *rule.Row) error {
	for _, start := range contextStarts[c.Arch] {
		if at.InCall && start.matches(c.BytesAt(at.Addr+1)) {
			row.SetOutermost(c.Arch)
			return nil
		}
	}
	return rule.ErrNotCovered
}
