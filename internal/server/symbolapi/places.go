package symbolapi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skink-profiler/skink/internal/locate"
	"github.com/skink-profiler/skink/internal/module"
)

// Places are the Files that a Finder finds.
type Places struct {
	Finder *locate.Finder
	// NoSource, if it is set, is the answer to every request for source.
	NoSource error
}

// Module prefers a binary to a debug file, and that to a Breakpad symbol file.
func (p Places) Module(name, debugID string) (*module.Module, error) {
	search := p.Finder.ByDebugID(name, debugID)
	if search.File != nil {
		return module.New(search.File, p.Finder), nil
	}
	path, attempts := p.Finder.Breakpad(name, debugID)
	if path != "" {
		return module.FromBreakpad(path)
	}
	attempts = append(search.Attempts, attempts...)
	if i := slices.IndexFunc(attempts, locate.Attempt.Refused); i >= 0 {
		return nil, fmt.Errorf("%s with the debug ID %s was not found: %s was not used (%w)", name, debugID, attempts[i].Path, attempts[i].Err)
	}
	return nil, fmt.Errorf("%s with the debug ID %s was not found; put it or its symbols in a folder that --symbol-dir names", name, debugID)
}

// Source reads regular files only.
func (p Places) Source(m *module.Module, path string) ([]byte, error) {
	if p.NoSource != nil {
		return nil, p.NoSource
	}
	text, err := p.Finder.Source(path, m.ID.Code)
	if errors.Is(err, locate.ErrAbsent) {
		err = fmt.Errorf("%w; if the sources have moved, pass --source-map FROM=TO", err)
	}
	return text, err
}
