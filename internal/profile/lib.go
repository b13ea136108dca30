package profile

// LacksSymbols reports whether names are missing that the user could supply.
func (l *Lib) LacksSymbols() bool {
	return l.Symbols == SymbolsNone || l.Symbols == SymbolsExports && l.SymbolHint != ""
}
