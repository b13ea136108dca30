package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
)

// openModule opens a binary that the user named.
func openModule(path string, places *symbolFlags) (*module.Module, error) {
	finder, err := places.finder()
	if err != nil {
		return nil, err
	}
	want, err := object.WantArch(places.arch)
	if err != nil {
		return nil, usagef("--arch: %w", err)
	}
	m, err := module.Open(path, want, finder)
	switch {
	case errors.Is(err, object.ErrArchive):
		return nil, fmt.Errorf("%w; name a library in it, as in %s!/lib/arm64-v8a/libfoo.so", err, filepath.Base(path))
	case errors.Is(err, object.ErrUnknownFormat), errors.Is(err, object.ErrNotRegular), errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w; name an executable, a shared library, a debug file, a dSYM, a PDB or a .sym file", err)
	case err != nil:
		return nil, err
	case !m.File.IsStandIn() && !m.File.IsLinked():
		m.Close()
		return nil, fmt.Errorf("%s has no addresses, since it is not linked; name an executable or a shared library", path)
	}
	return m, nil
}

// damage returns an error if anything that was read from a module's files was damaged.
func damage(m *module.Module) error {
	if m.Trouble() == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", m.File.Path, advice.OnSymbols(m, false))
}

func fileAddress(m *module.Module, given uint64, relative bool) addr.File {
	if relative {
		return m.File.Base + addr.File(given)
	}
	return addr.File(given)
}
