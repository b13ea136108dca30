package module

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
)

// NotFoundError reports that Find has found no file of a build. Its text is a clause.
type NotFoundError struct {
	Wanted  locate.Build
	Refused *locate.Attempt // the first file that was there and was not used, or nil
	Places  string          // where it was looked for
}

func (e *NotFoundError) Error() string {
	switch {
	case e.Refused != nil:
		return fmt.Sprintf("%s was not used (%v)", e.Refused.Path, e.Refused.Err)
	case e.Places != "":
		return "its symbols are not in " + e.Places
	}
	return "its symbols are not at hand"
}

// Find opens a build by its names and ID: its binary if that is anywhere, or else its debug file,
// dSYM or PDB, or else its Breakpad file.
func Find(finder *locate.Finder, w locate.Build) (*Module, error) {
	w, err := w.Clean()
	if err != nil {
		return nil, err
	}
	search := finder.Module(w)
	if search.File != nil {
		m := New(search.File, finder.For(w))
		m.name, m.debugName = w.Name, w.DebugName
		return m, nil
	}
	sym := findSymbolFile(finder, w)
	if sym.File != nil {
		return standFor(sym)
	}
	missing, attempts := &NotFoundError{Wanted: w, Places: finder.Places(w.Kind())}, slices.Concat(search.Attempts, sym.Attempts)
	if i := slices.IndexFunc(attempts, locate.Attempt.Refused); i >= 0 {
		missing.Refused = &attempts[i]
	}
	return nil, missing
}

// Open opens a file that the user has named: as a binary or a debug file, or else as a Breakpad file.
func Open(path string, slice object.Want, finder *locate.Finder) (*Module, error) {
	file, err := object.OpenSlice(path, slice)
	if errors.Is(err, object.ErrUnknownFormat) && !object.InArchive(path) {
		if m, err := FromBreakpad(path); !errors.Is(err, breakpad.ErrNotSymbolFile) {
			return m, err
		}
	}
	if err != nil {
		return nil, err
	}
	return New(file, finder), nil
}

// Check returns why the module is not of the wanted build, as a clause.
func (m *Module) Check(w locate.Build) error {
	if m.File.IsStandIn() {
		return w.ID.Check(m.ID, object.Described)
	}
	return object.Guarded(func() error { return w.Check(m.File) })
}
