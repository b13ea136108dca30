package module

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
)

// Wanted is a module as a profile, a dump or a request names it.
type Wanted = locate.Build

// Find opens a build by its names and ID: its binary if that is anywhere, or else its debug file,
// dSYM or PDB, or else its Breakpad file. The error is a clause that tells of the first file
// that was refused, or else of where to put one.
func Find(finder *locate.Finder, w Wanted) (*Module, error) {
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
	path, attempts := finder.Breakpad(w.DebugName, w.ID.Debug)
	if path != "" {
		return fromBreakpadOf(path, w)
	}
	attempts = append(search.Attempts, attempts...)
	if i := slices.IndexFunc(attempts, locate.Attempt.Refused); i >= 0 {
		return nil, fmt.Errorf("%s was not used (%w)", attempts[i].Path, attempts[i].Err)
	}
	if places := finder.Places(w.Kind()); places != "" {
		return nil, fmt.Errorf("its symbols are not in %s; %s", places, remedyFor(w))
	}
	return nil, fmt.Errorf("its symbols are not at hand; %s", remedyFor(w))
}

// fromBreakpadOf checks what the debug ID leaves open: it holds only 16 bytes of a build ID.
func fromBreakpadOf(path string, w Wanted) (*Module, error) {
	m, err := FromBreakpad(path)
	if err != nil {
		return nil, err
	}
	if w.Kind() == object.ELF && len(m.ID.Code) == len(w.ID.Code) && !strings.EqualFold(m.ID.Code, w.ID.Code) {
		defer m.Close()
		return nil, fmt.Errorf("%s was not used (it is from another build: its build ID is %s, not %s)", path, m.ID.Code, w.ID.Code)
	}
	return m, nil
}

func remedyFor(w Wanted) string {
	switch kind := w.Kind(); {
	case kind == object.MachO && (strings.HasPrefix(w.Path, "/usr/lib/") || strings.HasPrefix(w.Path, "/System/")):
		return "macOS keeps it in the dyld shared cache, which skink does not read; pass a Breakpad server that has it with --symbol-server"
	case kind == object.MachO:
		return "pass the folder of its binary, dSYM or .sym file with --symbol-dir"
	case kind == object.PE && strings.Contains(strings.ToLower(w.Path), `:\windows\`):
		return "Microsoft publishes those of Windows: pass --windows-symbol-server https://msdl.microsoft.com/download/symbols"
	case kind == object.PE && w.ID.Debug == "":
		return "pass the folder of its binary with --symbol-dir, or " + windowsServerRemedy
	case kind == object.PE:
		return "pass the folder of its binary, PDB or .sym file with --symbol-dir, or " + windowsServerRemedy
	}
	return "pass the folder of its binary, debug file or .sym file with --symbol-dir"
}
