package symbolicate

import (
	"slices"

	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/symbols"
)

var statuses = map[symbols.Level]profile.SymbolStatus{
	symbols.Nothing:     profile.SymbolsNone,
	symbols.Exports:     profile.SymbolsExports,
	symbols.SymbolTable: profile.SymbolsTable,
	symbols.DebugInfo:   profile.SymbolsDebugInfo,
}

// describe tells row where its names came from, and why any are missing.
func (l *lib) describe(row *profile.Lib) {
	if l.module == nil {
		row.Symbols, row.SymbolHint = profile.SymbolsNone, l.openErr.Error()
		return
	}
	lacksNames := slices.ContainsFunc(l.locations, func(loc symbols.Location) bool { return loc.Real().Function == "" })
	row.Symbols, row.SymbolHint = statuses[l.module.SymbolLevel()], advice.OnSymbols(l.module, lacksNames)
}
