package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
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
	file, err := object.OpenSlice(path, want)
	if errors.Is(err, object.ErrUnknownFormat) && !object.InArchive(path) {
		if m, err := module.FromBreakpad(path); !errors.Is(err, breakpad.ErrNotSymbolFile) {
			return m, err
		}
	}
	switch {
	case errors.Is(err, object.ErrArchive):
		return nil, fmt.Errorf("%w; name a library in it, as in %s!/lib/arm64-v8a/libfoo.so", err, filepath.Base(path))
	case errors.Is(err, object.ErrUnknownFormat), errors.Is(err, object.ErrNotRegular), errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w; name an executable, a shared library, a debug file, a dSYM, a PDB or a .sym file", err)
	case err != nil:
		return nil, err
	case !file.IsLinked():
		file.Close()
		return nil, fmt.Errorf("%s has no addresses, since it is not linked; name an executable or a shared library", path)
	}
	return module.New(file, finder), nil
}

// damage returns an error if anything that was read from a module's files was damaged.
func damage(m *module.Module) error {
	if m.Trouble() == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", m.File.Path, m.SymbolHint(false))
}

func fileAddress(m *module.Module, given uint64, relative bool) addr.File {
	if relative {
		return m.File.Base + addr.File(given)
	}
	return addr.File(given)
}

// framesAt returns the frames at a, or none if it is not code. It reports whether the function has a name of its own.
func framesAt(m *module.Module, a addr.File) (frames []symbols.Frame, named bool) {
	loc := m.Resolve(a)
	if loc.Real().Function != "" {
		return loc.Frames, true
	}
	start, ok := loc.Start.Rel(m.File.Base)
	if !ok || !m.File.IsCode(a) {
		return nil, false
	}
	loc.Frames[len(loc.Frames)-1].Function = symbols.Placeholder(m.Name(), start)
	return loc.Frames, false
}

func frameText(f symbols.Frame) string {
	text := cmp.Or(f.Function, "??")
	switch {
	case f.File == "":
		return text
	case f.Line == 0:
		return text + " at " + f.File
	}
	return fmt.Sprintf("%s at %s:%d", text, f.File, f.Line)
}
