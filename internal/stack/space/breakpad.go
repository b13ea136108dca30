package space

import (
	"path"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/source/event"
)

// useSymbolFile lets a Breakpad symbol file stand for a binary that could not be read.
func (b *Binaries) useSymbolFile(binary *Binary, m *event.Map) {
	mod := module.FindBreakpad(b.finder, locate.Build{DebugName: path.Base(binary.Path), ID: binary.ID})
	if mod == nil {
		return
	}
	placed := false
	_ = object.Guard(func() {
		code := mod.SymbolFile().File.Summary()
		binary.shift, placed = shiftOf(m, uint64(code.CodeStart), uint64(code.CodeEnd))
	})
	if !placed {
		mod.Close()
		return
	}
	binary.Module, binary.Err = mod, nil
}

// shiftOf returns how far the relative addresses of a mapping's code lie above its offsets in
// the file, which a symbol file does not state. It is zero for GNU ld, and some pages for lld
// and mold. It is known if only one number of pages puts all of the code inside the mapping.
func shiftOf(m *event.Map, codeStart, codeEnd uint64) (shift addr.Runtime, ok bool) {
	const page = 4096
	offset, size := uint64(m.Offset), uint64(m.End-m.Start)
	if offset == 0 && codeEnd <= size {
		// Code that starts inside the second page may also be lld's, shifted there from the first.
		return 0, codeStart <= page || codeStart >= 2*page
	}
	first := codeStart &^ (page - 1) // the highest address at which the mapping can start
	fits := func(start uint64) bool { return start >= offset && codeEnd <= start+size }
	return addr.Runtime(first - offset), fits(first) && (first < page || !fits(first-page))
}
