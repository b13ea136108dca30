// Package embedsource stores in a profile the source files in which it spent most time, or their checksums.
package embedsource

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/checksum"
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

// Version returns what a profile knows of one of its source files.
func Version(p *profile.Profile, file string) locate.Version {
	v := locate.Version{Checksum: p.Meta.Checksums[file]}
	if p.Meta.Start.Unix() > 0 {
		v.UsedBy = p.Meta.Start.Add(p.Meta.Duration)
	}
	return v
}

// Into puts the hot source files into a profile, and returns how many it could of how many there are.
// It takes the profile's word for their paths, so the profile must have been recorded here.
func Into(p *profile.Profile, finder *locate.Finder) (embedded, hot int) {
	buildIDs := map[string]string{}
	for _, f := range p.Funcs {
		if f.Lib != profile.None {
			buildIDs[f.File] = p.Libs[f.Lib].CodeID
		}
	}
	files, sources, room := hotFiles(p), map[string]string{}, maxBytes
	for _, file := range files {
		if len(sources) == maxFiles {
			break
		}
		if text, err := finder.Source(file, buildIDs[file], Version(p, file)); err == nil && len(text) <= room && bytes.IndexByte(text, 0) < 0 {
			sources[file], room = strings.ToValidUTF8(strings.TrimPrefix(string(text), "\ufeff"), "\ufffd"), room-len(text)
		}
	}
	p.Meta.Sources = sources
	return len(sources), len(files)
}

// Checksums adds those of the hot source files for which the compiler noted none. Like Into, it is for a profile that was recorded here.
func Checksums(p *profile.Profile, finder *locate.Finder) {
	sums, room := map[string]checksum.Sum{}, maxBytes
	maps.Copy(sums, p.Meta.Checksums)
	if !slices.ContainsFunc(p.Funcs, func(f profile.Func) bool { return f.File != "" && sums[f.File] == "" }) {
		return
	}
	for _, file := range hotFiles(p) {
		if sums[file] != "" || room <= 0 {
			continue
		}
		if text, err := finder.Source(file, "", Version(p, file)); err == nil {
			sums[file], room = checksum.Of(text), room-len(text)
		}
	}
	p.Meta.Checksums = sums
}

// hotFiles lists them with the hottest first.
func hotFiles(p *profile.Profile) (files []string) {
	index, listed := calltree.New(p, calltree.Options{}), map[string]bool{}
	for _, kind := range []calltree.Kind{calltree.CPU, calltree.Blocked} {
		r := index.Select(calltree.Selection{Kind: kind})
		byFile := r.ByFile()
		hottestFirst := func(a, b string) int {
			return cmp.Or(cmp.Compare(byFile[b].Total, byFile[a].Total), cmp.Compare(a, b))
		}
		for _, file := range slices.SortedFunc(maps.Keys(byFile), hottestFirst) {
			if total := byFile[file].Total; !listed[file] && total > 0 && float64(total) >= leastShare*float64(r.Total) {
				files, listed[file] = append(files, file), true
			}
		}
	}
	return files
}
