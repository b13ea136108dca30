package viewer

import (
	"bytes"
	"strings"

	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

const (
	maxEmbeddedFiles = 200
	maxEmbeddedBytes = 16 << 20
	// leastEmbeddedShare is of the CPU time, or of the blocked time, with the file anywhere on the stack.
	leastEmbeddedShare = 0.001
)

// EmbedSources puts the hot source files into a profile, and returns how many it could of how many there are.
// It takes the profile's word for their paths, so the profile must have been recorded here.
func EmbedSources(p *profile.Profile, finder *locate.Finder) (embedded, hot int) {
	buildIDs := map[string]string{}
	for _, f := range p.Funcs {
		if f.Lib != profile.None {
			buildIDs[f.File] = p.Libs[f.Lib].CodeID
		}
	}
	index := calltree.New(p, calltree.Options{})
	sources, tried, room := map[string]string{}, map[string]bool{}, maxEmbeddedBytes
	for _, kind := range []calltree.Kind{calltree.CPU, calltree.Blocked} {
		r, heat := index.Select(calltree.Selection{Kind: kind}), map[string]int64{}
		for file, times := range r.ByFile() {
			if !tried[file] && float64(times.Total) >= leastEmbeddedShare*float64(r.Total) {
				heat[file] = int64(times.Total)
			}
		}
		for _, file := range largestFirst(heat) {
			if tried[file] = true; len(sources) == maxEmbeddedFiles {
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
