package module

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols/srcsrv"
)

// Source returns a source file that the module's debug information names: from this machine, or from where
// debuginfod or the PDB has it. If it is nowhere, the error wraps locate.ErrAbsent. Run it under object.Guard.
func (m *Module) Source(finder *locate.Finder, path string, want locate.Version) ([]byte, error) {
	var buildID string
	if (locate.Build{ID: m.ID}).Kind() == object.ELF {
		buildID = m.ID.Code
	}
	text, err := finder.Source(path, buildID, want)
	pdb := cmp.Or(m.DebugSearch().File, m.File).PDBStreams()
	if pdb == nil || !errors.Is(err, locate.ErrAbsent) && !errors.Is(err, checksum.ErrEdited) {
		return text, err
	}
	switch address, indexErr := sourceURL(pdb, path); {
	case indexErr == nil:
		if text, err = finder.SourceAt(address); err == nil && !want.Admits(text) {
			return nil, fmt.Errorf("%s, from its server: %w", path, checksum.ErrEdited)
		}
		return text, err
	case !errors.Is(indexErr, srcsrv.ErrNotListed):
		return nil, fmt.Errorf("%w, and %w", err, indexErr)
	}
	return nil, err
}

// Checksum identifies the text from which the code at a was compiled, for a source file that is named there. If the compiler did not
// note it, it is empty, or checksum.Unknown if this machine's file is younger than the binary. Like Resolve, it cannot fail.
func (m *Module) Checksum(a addr.Rel, path string) checksum.Sum {
	sum := m.compilersChecksum(a, path)
	if sum == "" && locate.WrittenAfter(path, m.File.Written) {
		return checksum.Unknown
	}
	return sum
}

func (m *Module) compilersChecksum(a addr.Rel, path string) checksum.Sum {
	m.mu.Lock()
	sum, known := m.checksums[path]
	m.mu.Unlock()
	if !known && path != "" {
		m.Safely(func() error {
			sum = m.Symbols().Checksum(a.File(m.File.Base), path)
			return nil
		})
		m.mu.Lock()
		m.checksums[path] = sum
		m.mu.Unlock()
	}
	return sum
}

// sourceURL asks each of a PDB's indexes. The linker numbers those of Source Link, one for each that it was given.
func sourceURL(pdb *object.PDBStreams, path string) (address string, failure error) {
	const maxStreamSize, maxLinks = 256 << 20, 1000
	ask := func(name string, lookUp func(stream, path string) (string, error)) (present bool) {
		stream := pdb.Named(name)
		if address != "" || stream.Size() == 0 || stream.Size() > maxStreamSize {
			return false
		}
		c := stream.Cursor(name, 0, stream.Size())
		var err error
		if address, err = lookUp(string(c.Bytes(stream.Size())), path); !errors.Is(err, srcsrv.ErrNotListed) {
			failure = cmp.Or(failure, err)
		}
		return true
	}
	ask("srcsrv", srcsrv.URL)
	ask("sourcelink", srcsrv.LinkedURL)
	for n := 1; n <= maxLinks; n++ {
		if !ask(fmt.Sprint("sourcelink$", n), srcsrv.LinkedURL) {
			break
		}
	}
	if address != "" {
		return address, nil
	}
	return "", cmp.Or(failure, srcsrv.ErrNotListed)
}
