package symbols

import (
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// Changes reports, in no order, every address at which Lookup's answer may change,
// but for the bounds that Sources.FunctionAt gives. An error is about damaged debug information.
func (r *Resolver) Changes(add func(addr.File)) error {
	t := r.table()
	for i, e := range t.entries {
		add(e.start)
		if add(e.start + addr.File(e.size)); e.size == 0 {
			add(e.start + 1) // see unsized
			add(t.limit(i))
		}
	}
	binary := r.from.Binary
	for _, start := range binary.FunctionStarts() {
		_, size, _ := binary.FunctionAt(start.File(binary.Base))
		add(start.File(binary.Base))
		add(start.File(binary.Base) + addr.File(size))
	}
	for _, stub := range r.stubs() {
		add(stub.Addr)
		add(stub.Addr + addr.File(stub.Size))
	}
	for i := 0; r.from.Go != nil && i < r.from.Go.Len(); i++ {
		if f, ok := r.from.Go.Func(i); ok {
			for a := range f.PlaceChanges() {
				add(a)
			}
			add(f.Entry)
			add(f.Entry + addr.File(f.Size()))
		}
	}
	return r.debugInfo.changes(add)
}

// HasAliases reports whether functions of different names start at a.
func (r *Resolver) HasAliases(a addr.File) bool {
	if p, isPDB := r.debugInfo.(pdbInfo); isPDB {
		rel, ok := a.Rel(r.from.Binary.Base)
		return ok && p.reader.IsFolded(rel)
	}
	t := r.table()
	aliases := t.aliases(t.at(a), a)
	return slices.ContainsFunc(aliases, func(other alias) bool { return r.readable(other.name) != r.readable(aliases[0].name) })
}
