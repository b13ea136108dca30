package symbols

import (
	"slices"
	"sort"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// function is a stretch of code. Its name is mangled, and empty if only its bounds are known.
type function struct {
	name  string
	start addr.File
	size  uint64
}

// stubSuffixes tell a stub from the function that it leads to, in each system's word.
var stubSuffixes = map[object.Kind]string{object.ELF: "@plt", object.MachO: "@stub", object.PE: "@thunk"}

// stubAt finds the stub that holds a.
func (r *Resolver) stubAt(a addr.File) (function, bool) {
	if !r.from.Binary.InStubSection(a) {
		return function{}, false
	}
	stubs := r.stubs()
	i := sort.Search(len(stubs), func(i int) bool { return stubs[i].Addr > a }) - 1
	if i < 0 || uint64(a-stubs[i].Addr) >= stubs[i].Size {
		return function{}, false
	}
	return function{r.stubTarget(stubs[i]), stubs[i].Addr, stubs[i].Size}, true
}

func (r *Resolver) stubTarget(stub object.Stub) string {
	if stub.Target != "" {
		return stub.Target
	}
	t := r.table()
	names := slices.DeleteFunc(t.aliases(t.at(stub.Resolver), stub.Resolver), func(a alias) bool { return a.Kind != object.IndirectFunction })
	if len(names) == 0 {
		// Once an IFUNC's address is taken, lld moves its symbol to the stub.
		names = t.aliases(t.at(stub.Addr), stub.Addr)
	}
	name, _, _ := strings.Cut(preferred(names), "$plt") // mold's name for the stub
	return name
}

// symbolAt finds the function that holds a in the symbol tables, and failing that in the unwind tables.
func (r *Resolver) symbolAt(a addr.File) function {
	t := r.table()
	if i := t.covering(a); i >= 0 {
		return function{preferred(t.aliases(i, a)), t.entries[i].start, uint64(t.entries[i].size)}
	}
	if start, size, ok := r.from.FunctionAt(a); ok {
		return t.within(function{start: start, size: size}, a)
	}
	return r.unsized(a)
}

// within names a after a symbol without a size, if there is one in the same unwind entry.
func (t *table) within(unwound function, a addr.File) function {
	i := t.before(a)
	if first := t.at(unwound.start); first >= 0 && t.entries[first].size == 0 && t.isLocalLabel(i) {
		// A jump target inside a function.
		unwound.name = preferred(t.aliases(first, a))
		return unwound
	}
	start := unwound.start
	switch {
	case i >= 0 && t.entries[i].start >= start:
		if t.entries[i].size > 0 { // it ends before a
			return unwound
		}
		start = t.entries[i].start
	case a == start && unwound.size > 1:
		// A signal trampoline's entry starts a byte early, where its callee's return address is looked up.
		i = t.at(a + 1)
	default:
		return unwound
	}
	if i < 0 || a >= t.limit(i) {
		return unwound
	}
	end := min(t.limit(i), unwound.start+addr.File(unwound.size))
	return function{preferred(t.aliases(i, max(a, t.entries[i].start))), start, uint64(end - start)}
}

func (t *table) isLocalLabel(i int) bool {
	isOther := func(a alias) bool { return a.Kind != object.Label || a.Binding != object.Local }
	// As a rule it is no label, so no name need be read.
	return t.symbol(i).Kind == object.Label && !slices.ContainsFunc(t.aliases(i, t.entries[i].start), isOther)
}

// unsized names an address that no size and no unwind entry covers. The symbol
// before it counts only if nothing can lie between them unseen.
func (r *Resolver) unsized(a addr.File) function {
	t, unknown := r.table(), function{start: a}
	i := t.before(a)
	if i < 0 || t.entries[i].size > 0 || t.entries[i].outer >= 0 || a >= t.limit(i) {
		return unknown
	}
	start := t.entries[i].start
	from, size, endsEarlier := r.from.FunctionAt(start)
	if endsEarlier && !r.isPadding(from+addr.File(size), t.limit(i)) || a != start && !r.namesEveryFunction() {
		return unknown
	}
	return function{name: preferred(t.aliases(i, a)), start: start}
}

// isPadding reports whether there is only fill from the end of a PE file's function to the next symbol.
// COFF symbols have no sizes, so to other tools that is part of the function.
func (r *Resolver) isPadding(from, to addr.File) bool {
	const (
		maxAlignment = 64
		// The bytes of int3 and of x86's nops. No return, call or plain jump is among them, so they make no function.
		fill = "\x00\x0f\x1f\x26\x2e\x40\x44\x66\x74\x76\x80\x84\x8d\x90\xb4\xb6\xcc"
	)
	if r.from.Binary.Kind != object.PE || to-from >= maxAlignment {
		return false
	}
	gap := r.from.Binary.BytesAt(from)
	return len(gap) >= int(to-from) && !slices.ContainsFunc(gap[:to-from], func(b byte) bool { return strings.IndexByte(fill, b) < 0 })
}

// hasLocalFunctions tells a whole symbol table from one that `strip -x` has thinned.
func hasLocalFunctions(symbols object.SymbolTable) bool {
	if symbols == nil {
		return false
	}
	for _, s := range symbols.Code() {
		if s.Binding == object.Local {
			return true
		}
	}
	return false
}

// vdsoBodies names the code behind those of the vDSO's exports that are only a
// jump. Kernels strip the vDSO, so its time would otherwise have no name.
func vdsoBodies(vdso *object.File, exports object.SymbolTable) []entry {
	var bodies []entry
	for index, s := range exports.Code() {
		if target, ok := vdso.JumpTarget(s.Addr); ok && uint64(target-s.Addr) >= s.Size {
			bodies = append(bodies, entry{start: target, source: fromExports, index: index})
		}
	}
	return bodies
}
