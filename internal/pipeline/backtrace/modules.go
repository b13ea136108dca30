package backtrace

import (
	"bufio"
	"cmp"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

// Module is a program or library that a minidump lists.
type Module struct {
	Name      string `json:"name"`
	Path      string `json:"path"`
	Start     string `json:"start"`
	End       string `json:"end"`
	DebugName string `json:"debugName,omitempty"`
	DebugID   string `json:"debugId,omitempty"`
	CodeID    string `json:"codeId,omitempty"`
	// File is what stood for the module, and Missing says that nothing did. Neither is set if no stack needed it.
	File    string `json:"file,omitempty"`
	Missing bool   `json:"missing,omitempty"`
}

const inDump = "[minidump]"

func listModules(dump *dump.Process, listed *loader.Minidump) []Module {
	modules := make([]Module, len(dump.Modules))
	for i, m := range dump.Modules {
		modules[i] = Module{
			Name: locate.BaseName(m.Path), Path: m.Path, Start: m.Base.String(), End: m.End.String(),
			DebugName: locate.BaseName(m.DebugPath), DebugID: m.DebugID, CodeID: m.CodeID,
		}
		switch binary := listed.Binary(i); {
		case binary == nil:
		case binary.Module == nil:
			modules[i].Missing = true
		case binary.InDump:
			modules[i].File = inDump
		default:
			modules[i].File = binary.Module.File.Path
		}
	}
	return modules
}

func writeModules(out *bufio.Writer, modules []Module) {
	if len(modules) == 0 {
		return
	}
	const widestName = 40 // a longer one pushes only its own line out
	var addressWidth, nameWidth, idWidth int
	for _, m := range modules {
		addressWidth, idWidth = max(addressWidth, len(m.Start)), max(idWidth, len(cmp.Or(m.DebugID, m.CodeID)))
		nameWidth = max(nameWidth, min(len(m.Name), widestName))
	}
	out.WriteString("\nModules\n")
	for _, m := range modules {
		id, file := cmp.Or(m.DebugID, m.CodeID, "-"), m.File
		if m.Missing {
			file = "missing"
		}
		if file != "" {
			id = fmt.Sprintf("%-*s  %s", idWidth, id, terminal.Escape(file))
		}
		fmt.Fprintf(out, "  %*s  %-*s  %s\n", addressWidth, m.Start, nameWidth, terminal.Escape(m.Name), id)
	}
}
