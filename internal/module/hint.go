package module

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols"
)

const (
	windowsServerRemedy = "name a symbol store with --windows-symbol-server or _NT_SYMBOL_PATH"
	keptElsewhere       = "for symbols kept elsewhere, pass --symbol-dir or --symbol-server"
)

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
		return fmt.Sprintf("%s was not used (%v); replace it with this build's %s", refused.Path, refused.Err, m.debugFileKind())
	}
	if missing := m.missingParts(); missing != "" {
		return missing
	}
	switch {
	case lacksNames && level == symbols.DebugInfo && m.isStrippedGo():
		return "its C code has no names; build it without -ldflags=-s, and do not strip it"
	case lacksNames && level == symbols.SymbolTable && m.File.Kind == object.MachO: // strip may leave a part of the table
		return fmt.Sprintf("no dSYM is %s; build it with -g and run dsymutil on it; %s", m.besideOrIn(), keptElsewhere)
	case !lacksNames || level >= symbols.SymbolTable:
		return ""
	case m.File.Kind == object.MachO:
		return fmt.Sprintf("it is stripped, and no dSYM is %s; run dsymutil on it before it is stripped; %s", m.besideOrIn(), keptElsewhere)
	case m.pdbName() != "":
		return fmt.Sprintf("its PDB, %s, is not %s; pass its folder with --symbol-dir, or %s", m.pdbName(), m.besideOrIn(), windowsServerRemedy)
	case m.File.Kind == object.PE:
		return "it names no PDB and holds no symbols; link it with /DEBUG, or with MinGW build it with -g and do not strip it"
	case m.File.FromMemory:
		return "its file was gone or out of reach before skink could open it, and memory holds only the exported names; " +
			"keep the file while the program runs, or record as root"
	case m.File.Path == object.VDSO:
		return "the kernel strips it; install the kernel's debug package"
	}
	remedy := "install its debug package (-dbgsym, -dbg or -debuginfo), or build it with -g and do not strip it"
	if pkg := m.debianPackage(); pkg != "" {
		remedy = fmt.Sprintf("install its debug package, %s-dbgsym or %[1]s-dbg", pkg)
	}
	elsewhere := "pass --symbol-dir or --symbol-server, or set DEBUGINFOD_URLS"
	if m.finder.HasServers() {
		elsewhere = "pass --symbol-dir"
	}
	return fmt.Sprintf("it is stripped, and no debug file is %s; %s; for symbols kept elsewhere, %s", m.besideOrIn(), remedy, elsewhere)
}

func (m *Module) debugFileKind() string {
	switch {
	case m.File.Kind == object.MachO:
		return "dSYM"
	case m.pdbName() != "":
		return "PDB"
	}
	return "debug file"
}

func (m *Module) besideOrIn() string {
	if places := m.finder.Places(cmp.Or(m.File.Kind, object.ELF)); places != "" {
		return "beside it or in " + places
	}
	return "beside it"
}
