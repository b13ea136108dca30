package pdb

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// algorithms is by CV_SourceChksum_t.
var algorithms = map[uint8]string{1: checksum.MD5, 2: checksum.SHA1, 3: checksum.SHA256}

// Checksum returns what the compiler noted of a source file that Lookup names at a, or nothing.
func (r *Reader) Checksum(a addr.Rel, path string) checksum.Sum {
	linked, _, ok := r.streams.Original.Translate(a)
	l, err := r.layout()
	if !ok || err != nil {
		return ""
	}
	owner := find(l.contributions, linked)
	if owner == nil {
		return ""
	}
	m, _ := l.module(owner.module) // Lookup reports damage
	if m == nil {
		return ""
	}
	for c := cursor.New("file checksums", m.checksums); c.Len() > 0; c.Align(4) {
		name, size, algorithm := c.U32(), c.U8(), algorithms[c.U8()]
		if digest := c.Bytes(uint64(size)); algorithm != "" && r.streams.String(name) == path {
			return checksum.New(algorithm, digest)
		}
	}
	return ""
}
