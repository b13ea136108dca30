package jit

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

// isBuiltin tells code that was generated when its runtime was built. It lies in the binary, but has no unwind table.
func isBuiltin(mapped *unwind.Region, binary *space.Binary, a addr.Runtime, code *Code) bool {
	rel, _ := a.Rel(mapped.Base)
	at := rel.File(binary.Module.File.Base)
	if code == nil {
		return inV8Builtins(binary, at)
	}
	_, _, covered := mapped.Module.FunctionAt(at)
	return !covered || inV8Builtins(binary, at)
}

// inV8Builtins reports whether the symbols place a among V8's built-in functions, which keep the frame pointer as its generated code does.
func inV8Builtins(b *space.Binary, a addr.File) bool {
	builtins := &b.Builtins
	if !builtins.Sought {
		builtins.Sought = true
		if table := b.Module.File.Symbols(); table != nil {
			for index, s := range table.Code() {
				if name, _ := table.Name(index); !strings.HasPrefix(name, "Builtins_") {
					continue
				}
				if builtins.End == 0 || s.Addr < builtins.Start {
					builtins.Start = s.Addr
				}
				builtins.End = max(builtins.End, s.Addr+addr.File(max(s.Size, 1)))
			}
		}
	}
	return builtins.Start <= a && a < builtins.End
}
