package module

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols/srcsrv"
)

// Source returns a source file that the module's debug information names: from this machine, or from where
// debuginfod or the PDB has it. If it is nowhere, the error wraps locate.ErrAbsent. Run it under object.Guard.
func (m *Module) Source(finder *locate.Finder, path string) ([]byte, error) {
	var buildID string
	if (locate.Build{ID: m.ID}).Kind() == object.ELF {
		buildID = m.ID.Code
	}
	text, err := finder.Source(path, buildID)
	pdb := cmp.Or(m.DebugSearch().File, m.File).PDBStreams()
	if pdb == nil || !errors.Is(err, locate.ErrAbsent) {
		return text, err
	}
	switch address, indexErr := sourceURL(pdb, path); {
	case indexErr == nil:
		return finder.SourceAt(address)
	case !errors.Is(indexErr, srcsrv.ErrNotListed):
		return nil, fmt.Errorf("%w, and %w", err, indexErr)
	}
	return nil, err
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
