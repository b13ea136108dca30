package symbolicate

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// A call tree merges by name and file. What follows keeps one function's time from being split over two rows.

type funcKey struct{ name, file string }

// chooseHomes gives each real function the file that most of its addresses
// are in, since compilers credit the odd instruction to a header.
func (l *lib) chooseHomes() {
	type key struct {
		start addr.Rel
		file  string
	}
	votes := map[key]int{}
	l.homes = map[addr.Rel]string{}
	for i, loc := range l.locations {
		if file := loc.Real().File; file != "" {
			start := l.symbol(i).Start
			votes[key{start, file}]++
			if home := l.homes[start]; file != home && votes[key{start, file}] > votes[key{start, home}] {
				l.homes[start] = file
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
		file := l.homes[symbol.Start]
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
