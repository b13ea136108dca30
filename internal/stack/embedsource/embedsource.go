// Package embedsource stores in a profile the source files in which it spent most time.
package embedsource

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

const (
	maxFiles = 200
	maxBytes = 16 << 20
	// leastShare is of the CPU time, or of the blocked time, with the file anywhere on the stack.
	leastShare = 0.001
)

// Into puts the hot source files into a profile, and returns how many it could of how many there are.
// It takes the profile's word for their paths, so the profile must have been recorded here.
func Into(p *profile.Profile, finder *locate.Finder) (embedded, hot int) {
	buildIDs := map[string]string{}
	for _, f := range p.Funcs {
		if f.Lib != profile.None {
			buildIDs[f.File] = p.Libs[f.Lib].CodeID
		}
	}
	index := calltree.New(p, calltree.Options{})
	sources, tried, room := map[string]string{}, map[string]bool{}, maxBytes
	for _, kind := range []calltree.Kind{calltree.CPU, calltree.Blocked} {
		r := index.Select(calltree.Selection{Kind: kind})
		byFile := r.ByFile()
		hottestFirst := func(a, b string) int {
			return cmp.Or(cmp.Compare(byFile[b].Total, byFile[a].Total), cmp.Compare(a, b))
		}
		for _, file := range slices.SortedFunc(maps.Keys(byFile), hottestFirst) {
			if total := byFile[file].Total; tried[file] || total == 0 || float64(total) < leastShare*float64(r.Total) {
				continue
			}
			if tried[file] = true; len(sources) == maxFiles {
				continue
			}
			if text, err := finder.Source(file, buildIDs[file]); err == nil && len(text) <= room && bytes.IndexByte(text, 0) < 0 {
				sources[file], room = strings.ToValidUTF8(strings.TrimPrefix(string(text), "\ufeff"), "\ufffd"), room-len(text)
			}
		}
	}
	p.Meta.Sources = sources
	return len(sources), len(tried)
}
