package record

import (
	"fmt"
	"math"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/symbols/kallsyms"
)

// kernelCode holds the kernel's part of the address space. Its modules and BPF
// programs may lie far apart, so each 4 GB that is in use is a Lib of its own.
type kernelCode struct {
	symbols func() *kallsyms.Table
	windows []kernelWindow
}

type kernelWindow struct {
	base addr.Runtime
	code uint32
	lib  profile.LibID
}

func (r *Recorder) appendKernel(frames []event.Frame, addresses []addr.Runtime) []event.Frame {
	for i, a := range addresses {
		if i > 0 {
			a-- // from the return address into the call
		}
		frames = append(frames, event.Frame{Code: r.kernelWindow(a &^ math.MaxUint32), Address: addr.Rel(a)})
	}
	return frames
}

func (r *Recorder) kernelWindow(base addr.Runtime) uint32 {
	k := &r.kernel
	for _, w := range k.windows {
		if w.base == base {
			return w.code
		}
	}
	lib := profile.Lib{Name: "kernel", Path: "[kernel]", DebugName: "[kernel]"}
	if len(k.windows) == 0 {
		go k.symbols() // reading them takes a while
	} else {
		lib.DebugName = fmt.Sprintf("[kernel %d]", len(k.windows)+1)
	}
	w := kernelWindow{base: base, lib: r.builder.Lib(lib)}
	w.code = r.codes.add(code{kernel: true, lib: w.lib})
	k.windows = append(k.windows, w)
	return w.code
}

// name gives the kernel's frames in p their functions.
func (k kernelCode) name(p *profile.Profile) {
	for i := range p.Frames {
		frame := &p.Frames[i]
		lib := p.Funcs[frame.Func].Lib
		w := slices.IndexFunc(k.windows, func(w kernelWindow) bool { return w.lib == lib })
		if w < 0 {
			continue
		}
		symbol := profile.Symbol{Lib: lib, Start: frame.Address, Name: event.Kernel}
		if name, offset, ok := k.symbols().Lookup(frame.Address.Runtime(k.windows[w].base)); ok {
			symbol.Name, symbol.Start = name, frame.Address-min(addr.Rel(offset), frame.Address)
			p.Libs[lib].Symbols = profile.SymbolsTable
		}
		nameFrame(p, frame, symbol)
	}
}

// nameFrame may leave equal rows, which symbolication merges.
func nameFrame(p *profile.Profile, frame *profile.Frame, symbol profile.Symbol) {
	frame.Symbol, frame.Func = profile.SymbolID(len(p.Symbols)), profile.FuncID(len(p.Funcs))
	p.Symbols, p.Funcs = append(p.Symbols, symbol), append(p.Funcs, profile.Func{Name: symbol.Name, Lib: symbol.Lib})
}
