// Package symbols turns an address in a binary into functions, files and lines.
//
// It owns the choice of a name: among aliases, between debug information and symbol tables, and for
// code that has none. Callers hand it open files.
package symbols

import (
	"sync"

	"cmp"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/binary/gopcln"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
	"github.com/skink-profiler/skink/internal/symbols/debugmap"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
)

// Frame is a place in a real or inlined function. What is unknown is zero.
type Frame struct {
	Function string // demangled
	File     string
	Line     uint32
}

// Location is what is known of an address.
type Location struct {
	// Frames is never empty. The innermost comes first and the real function last.
	Frames []Frame
	// Start and Size are the bounds of the real function, or of the part of it that
	// holds the address. If nothing tells them, they are the address and 0.
	Start addr.File
	Size  uint64
	// InlinedAs is what the real function's inlined instances are called, if that is not its own name.
	InlinedAs string
}

// Unknown returns the Location of an address of which nothing is known.
func Unknown(a addr.File) Location { return Location{Frames: []Frame{{}}, Start: a} }

// Real returns the frame of the function that the others are inlined into.
func (l Location) Real() Frame { return l.Frames[len(l.Frames)-1] }

// Placeholder is the name of a function that has none, after where it starts in its library.
func Placeholder(library string, start addr.Rel) string { return library + "+" + start.String() }

// Level is how much a module's files tell.
type Level uint8

// From the least information to the most.
const (
	Nothing Level = iota
	Exports
	SymbolTable
	DebugInfo
)

func (l Level) String() string {
	return [...]string{"none", "exports", "symbol table", "debug info"}[l]
}

// Sources is what a Resolver reads.
type Sources struct {
	Binary *object.File
	Debug  *object.File  // the separate debug file, or nil
	Go     *gopcln.Table // nil if the binary has no Go code
	// Breakpad is the symbol file that takes the place of debug information, or nil.
	Breakpad *breakpad.File
	// FunctionAt gives a function's bounds from the unwind tables, which stripping leaves.
	FunctionAt func(addr.File) (start addr.File, size uint64, ok bool)
	// Companions finds the other files that the DWARF in a file refers to.
	Companions func(*object.File) dwarf.Companions
	// Objects finds the object files that the debug map in a file names.
	Objects func(*object.File) debugmap.Find
}

// Resolver answers for one module. It reads what it needs on first use, and is
// safe for concurrent use. Call it under object.Guard.
type Resolver struct {
	from               Sources
	exports, symbols   object.SymbolTable
	debugInfo          debugInfo
	table              func() *table
	stubs              func() []object.Stub
	namesEveryFunction func() bool
	demangled          sync.Map // mangled name → readable one
}

// New returns a Resolver for a module.
func New(from Sources) *Resolver {
	r := &Resolver{from: from, exports: from.Binary.Exports()}
	for _, file := range []*object.File{from.Binary, from.Debug} {
		if file == nil {
			continue
		}
		if symbols := file.Symbols(); symbols != nil {
			r.symbols = symbols
		}
	}
	r.debugInfo = r.chooseDebugInfo()
	if from.Binary.Kind == object.MachO {
		// One entry of __unwind_info stands for all neighbours that unwind alike, so a name would spread over them.
		r.from.FunctionAt = from.Binary.FunctionAt
	}
	r.table = sync.OnceValue(func() *table {
		var extra []entry
		if from.Binary.Path == object.VDSO && r.exports != nil && r.symbols == nil {
			extra = vdsoBodies(from.Binary, r.exports)
		}
		return newTable(r.exports, r.symbols, extra)
	})
	r.stubs = sync.OnceValue(from.Binary.Stubs)
	r.namesEveryFunction = sync.OnceValue(func() bool { return hasLocalFunctions(r.symbols) })
	return r
}

// Level returns the best kind of information that the module has.
func (r *Resolver) Level() Level {
	if r.from.Go != nil {
		return DebugInfo
	}
	return r.debugInfo.level()
}

// Lookup describes the code at a. An error is about damaged debug
// information; the Location then holds what the symbol tables tell.
func (r *Resolver) Lookup(a addr.File) (Location, error) {
	if loc, ok := r.goAt(a); ok {
		return loc, nil
	}
	stub, ok := r.stubAt(a)
	if !ok {
		return r.debugInfo.describe(a)
	}
	if r.from.Binary.Kind == object.PE {
		// Thunks have no section of their own, and a function's tail call to an import may look just like one.
		if loc, err := r.debugInfo.describe(a); loc.Real().File != "" || loc.Size > 0 && loc.Start < stub.start {
			return loc, err
		}
	}
	var frame Frame
	if stub.name != "" {
		frame.Function = r.readable(stub.name) + stubSuffixes[r.from.Binary.Kind]
	}
	return Location{Frames: []Frame{frame}, Start: stub.start, Size: stub.size}, nil
}

// Checksum returns what the compiler noted of a source file that Lookup names at a, or nothing.
func (r *Resolver) Checksum(a addr.File, path string) checksum.Sum {
	info, ok := r.debugInfo.(interface {
		checksum(addr.File, string) checksum.Sum
	})
	if _, isGo := r.goAt(a); !ok || isGo {
		return ""
	}
	_, _ = r.debugInfo.describe(a) // DWARF's reader knows only the files that it has named
	return info.checksum(a, path)
}

// locate describes a function of which only the symbol and unwind tables know.
func (r *Resolver) locate(fn function) Location {
	return Location{Frames: []Frame{{Function: r.readable(fn.name)}}, Start: fn.start, Size: fn.size}
}

func (r *Resolver) readable(name string) string {
	if !isMangled(name) {
		return Demangle(name)
	}
	text, ok := r.demangled.Load(name)
	if !ok {
		text, _ = r.demangled.LoadOrStore(name, Demangle(name))
	}
	return text.(string)
}

// Text spells the frame as "function at file:line", as far as those are known.
func (f Frame) Text() string {
	text := cmp.Or(f.Function, "??")
	switch {
	case f.File == "":
		return text
	case f.Line == 0:
		return text + " at " + f.File
	}
	return fmt.Sprintf("%s at %s:%d", text, f.File, f.Line)
}
