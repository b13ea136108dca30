package cli

import (
	"errors"
	"fmt"

	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/object"
)

// openModule opens a binary that the user named.
func openModule(path string) (*module.Module, error) {
	file, err := object.Open(path)
	switch {
	case errors.Is(err, object.ErrUnknownFormat):
		return nil, fmt.Errorf("%w; name an executable, a shared library or a debug file", err)
	case err != nil:
		return nil, err
	case len(file.Segments) == 0:
		file.Close()
		return nil, fmt.Errorf("%s has no addresses, since it is not linked; name an executable or a shared library", path)
	}
	return module.New(file, nil), nil
}

// damage returns an error if anything that was read from a module's files was damaged.
func damage(m *module.Module) error {
	if m.Trouble() == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", m.File.Path, m.SymbolHint(false))
}
