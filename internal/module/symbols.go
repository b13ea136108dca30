package module

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/locate"
	"github.com/skink-profiler/skink/internal/object"
	"github.com/skink-profiler/skink/internal/symbols"
)

// Symbols returns the module's resolver, which remembers no answers. Use it under object.Guard.
func (m *Module) Symbols() *symbols.Resolver { return m.symbols() }

func (m *Module) newResolver() *symbols.Resolver {
	return symbols.New(symbols.Sources{
		Binary:   m.File,
		Go:       m.Unwind().GoTable(),
		Debug:    m.debugFile(),
		Breakpad: m.SymbolFile().File,
		FunctionAt: func(a addr.File) (addr.File, uint64, bool) {
			return m.Unwind().FunctionAt(a)
		},
		Companions: m.companionsOf,
	})
}

// Prefetch does the work of Lookup now, demangling included, so that a later
// Lookup of a is one map access. The first call may be slow, since it finds and
// inflates the debug file: a recorder calls it from a goroutine of its own.
func (m *Module) Prefetch(a addr.Rel) { m.Lookup(a) }

// Lookup is Resolve with a memory. Callers must not change its answers.
func (m *Module) Lookup(a addr.Rel) symbols.Location {
	m.mu.Lock()
	loc, known := m.locations[a]
	m.mu.Unlock()
	if !known {
		loc = m.Resolve(a.File(m.File.Base))
		m.mu.Lock()
		m.locations[a] = loc
		m.mu.Unlock()
	}
	return loc
}

// Resolve describes the code at a. It needs no guard and cannot fail: what
// goes wrong costs names, and is kept for Trouble.
func (m *Module) Resolve(a addr.File) (loc symbols.Location) {
	m.safely(func() (err error) {
		loc, err = m.Symbols().Lookup(a)
		return err
	})
	if loc.Frames == nil {
		return symbols.Unknown(a)
	}
	return loc
}

// SymbolLevel returns the best kind of information that the module has. Like Resolve, it cannot fail.
func (m *Module) SymbolLevel() (level symbols.Level) {
	m.safely(func() error {
		level = m.Symbols().Level()
		return nil
	})
	return level
}

// SymbolHint says why the module tells less than it could and what to do about it, or nothing.
// That it is stripped matters only if the caller has met code without a name.
func (m *Module) SymbolHint(lacksNames bool) string {
	level, search := m.SymbolLevel(), m.DebugSearch()
	if err := m.Trouble(); err != nil {
		return fmt.Sprintf("it or its debug file is damaged (%v); rebuild or reinstall it", err)
	}
	sym := m.SymbolFile()
	attempts := slices.Concat(search.Attempts, sym.Attempts)
	if i := slices.IndexFunc(attempts, locate.Attempt.Refused); i >= 0 && search.File == nil && sym.File == nil {
		refused := attempts[i]
		if refused.Remote() {
			return fmt.Sprintf("could not get %s: %v", refused.Path, refused.Err)
		}
		return fmt.Sprintf("%s was not used (%v); replace it with this build's debug file", refused.Path, refused.Err)
	}
	if missing := m.missingParts(); missing != "" {
		return missing
	}
	switch {
	case lacksNames && level == symbols.DebugInfo && m.isStrippedGo():
		return "its C code has no names; build it without -ldflags=-s, and do not strip it"
	case !lacksNames || level >= symbols.SymbolTable:
		return ""
	case m.File.FromMemory:
		return "its file was gone or out of reach before skink could open it, and memory holds only the exported names; " +
			"keep the file while the program runs, or record as root"
	case m.File.Path == symbols.VDSO:
		return "the kernel strips it; install the kernel's debug package"
	}
	remedy := "install its debug package (-dbgsym, -dbg or -debuginfo), or build it with -g and do not strip it"
	if pkg := m.finder.DebianPackage(m.File.Path); pkg != "" {
		remedy = fmt.Sprintf("install its debug package, %s-dbgsym or %[1]s-dbg", pkg)
	}
	elsewhere := "pass --symbol-dir or --symbol-server, or set DEBUGINFOD_URLS"
	if m.finder.HasServers() {
		elsewhere = "pass --symbol-dir"
	}
	return fmt.Sprintf("it is stripped, and no debug file is beside it or in %s; %s; for symbols kept elsewhere, %s", m.finder.Places(), remedy, elsewhere)
}

// Trouble returns the first damage that was met in the module's files, or nil.
func (m *Module) Trouble() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return cmp.Or(m.File.Damage, m.trouble)
}

// safely runs read so that no file can end the program, which may hold a recording that is not yet saved.
func (m *Module) safely(read func() error) {
	defer func() {
		if r := recover(); r != nil {
			m.noteTrouble(fmt.Errorf("a bug in skink stopped it from reading the file: %v", r))
		}
	}()
	var err error
	fault := object.Guard(func() { err = read() })
	m.noteTrouble(cmp.Or(fault, err))
}

func (m *Module) noteTrouble(err error) {
	if err == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trouble = cmp.Or(m.trouble, err)
}
