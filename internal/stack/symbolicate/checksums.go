package symbolicate

import (
	"maps"

	"github.com/skink-profiler/skink/internal/base/checksum"
)

// checksums adds what the modules know of the source files that they have just named.
func checksums(known map[string]checksum.Sum, libs []*lib) map[string]checksum.Sum {
	found := map[string]checksum.Sum{}
	for _, l := range libs {
		if l == nil || l.module == nil {
			continue
		}
		asked := map[string]bool{"": true}
		for i, loc := range l.locations {
			for _, f := range loc.Frames {
				if asked[f.File] {
					continue
				}
				asked[f.File] = true
				switch sum, other := l.module.Checksum(l.addresses[i], f.File), found[f.File]; {
				case sum == "":
				case other == "" || other == sum:
					found[f.File] = sum
				default: // two binaries were built from different versions, so no one text fits all lines
					found[f.File] = checksum.Unknown
				}
			}
		}
	}
	if len(found) == 0 {
		return known
	}
	maps.Copy(found, known)
	return found
}
