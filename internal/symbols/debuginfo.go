package symbols

import (
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/debugmap"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
	"github.com/skink-profiler/skink/internal/symbols/pdb"
)

// debugInfo is a module's best source of names. Each kind has its own rules for when the symbol tables know better.
type debugInfo interface {
	// describe is Lookup for code that is neither Go nor a stub.
	describe(addr.File) (Location, error)
	// changes reports where describe's answer may change, but for the bounds in the symbol and unwind tables.
	changes(add func(addr.File)) error
	level() Level
}

func (r *Resolver) chooseDebugInfo() debugInfo {
	from := r.from
	for _, file := range []*object.File{from.Debug, from.Binary} {
		switch {
		case file == nil:
		case file.Kind == object.PDB:
			return pdbInfo{r, pdb.New(file), new(sync.Map)}
		case file.HasDebugInfo():
			sections := func(name string) ([]byte, error) { return file.Section(name).Data() }
			return dwarfInfo{r, dwarf.NewScattered(sections, from.Companions(file))}
		}
	}
	switch {
	case from.Breakpad != nil:
		return breakpadInfo{r}
	case from.Binary.HasDebugMap():
		return dwarfInfo{r, debugmap.New(from.Binary, from.Objects(from.Binary))}
	}
	return tablesOnly{r}
}

// tablesOnly is the lack of debug information.
type tablesOnly struct{ *Resolver }

func (t tablesOnly) describe(a addr.File) (Location, error) { return t.locate(t.symbolAt(a)), nil }

func (tablesOnly) changes(func(addr.File)) error { return nil }

func (t tablesOnly) level() Level {
	switch {
	case t.symbols != nil:
		return SymbolTable
	case len(t.table().entries) > 0:
		return Exports
	}
	return Nothing
}
