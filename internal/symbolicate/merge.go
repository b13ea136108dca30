package symbolicate

import (
	"strings"

	"github.com/skink-profiler/skink/internal/profile"
)

// A call tree merges by name and file. What follows keeps one function's time from being split over two rows.

type funcKey struct{ name, file string }

// chooseHomes gives each real function the file that most of its addresses
// are in, since compilers credit the odd instruction to a header.
func (l *lib) chooseHomes() {
	type key struct {
		symbol profile.Symbol
		file   string
	}
	votes := map[key]int{}
	l.homes = map[profile.Symbol]string{}
	for i, loc := range l.locations {
		if file := loc.Real().File; file != "" {
			symbol := l.symbol(i)
			votes[key{symbol, file}]++
			if votes[key{symbol, file}] > votes[key{symbol, l.homes[symbol]}] {
				l.homes[symbol] = file
			}
		}
	}
}

// chooseCommonNames finds the functions that were seen both real and inlined,
// under two names, and picks one that is true of both.
func (l *lib) chooseCommonNames() {
	inlined := map[funcKey]bool{}
	for _, loc := range l.locations {
		for _, f := range loc.Frames[:len(loc.Frames)-1] {
			inlined[funcKey{f.Function, f.File}] = true
		}
	}
	l.renamed = map[funcKey]string{}
	for i, loc := range l.locations {
		if loc.InlinedAs == "" {
			continue
		}
		symbol := l.symbol(i)
		file := l.homes[symbol]
		switch {
		case !inlined[funcKey{loc.InlinedAs, file}]:
		case strings.Contains(" "+symbol.Name, " "+loc.InlinedAs+"("):
			// The inlined instance may be another overload, so it cannot take these parameters.
			l.renamed[funcKey{symbol.Name, file}] = loc.InlinedAs
		case !strings.ContainsAny(symbol.Name, "(:"): // an alias in C
			l.renamed[funcKey{loc.InlinedAs, file}] = symbol.Name
		}
	}
}
