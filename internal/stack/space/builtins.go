package space

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
)

type fileRange struct{ start, end addr.File }

// InV8Builtins reports whether the symbols place a among V8's built-in functions,
// which have no unwind table and keep the frame pointer as its generated code does.
func (b *Binary) InV8Builtins(a addr.File) bool {
	if b.builtins == nil {
		b.builtins = &fileRange{}
		if table := b.Module.File.Symbols(); table != nil {
			for index, s := range table.Code() {
				if name, _ := table.Name(index); !strings.HasPrefix(name, "Builtins_") {
					continue
				}
				if b.builtins.end == 0 || s.Addr < b.builtins.start {
					b.builtins.start = s.Addr
				}
				b.builtins.end = max(b.builtins.end, s.Addr+addr.File(max(s.Size, 1)))
			}
		}
	}
	return b.builtins.start <= a && a < b.builtins.end
}
