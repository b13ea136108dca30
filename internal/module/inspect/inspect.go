// Package inspect describes a module for people: its IDs, its unwind tables and where its symbols are.
package inspect

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/module/locate"
)

// Describe returns the description, with what is known of the code at each address. The error
// tells of a damaged unwind table, and comes with the whole text. Run it under object.Guard.
func Describe(m *module.Module, addresses []addr.File) (string, error) {
	var text strings.Builder
	in := inspection{module: m, columns: tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	in.identity()
	in.unwindTables()
	in.disagreements()
	in.symbols()
	for _, a := range addresses {
		in.address(a)
	}
	_ = in.columns.Flush()                // a Builder takes anything
	return text.String()[1:], in.badTable // without the blank line before the first heading
}

// inspection gathers headings and rows of two columns.
type inspection struct {
	module   *module.Module
	columns  *tabwriter.Writer
	badTable error
}

func (in *inspection) heading(title string) {
	fmt.Fprintf(in.columns, "\n%s\n", terminal.Escape(title))
}

func (in *inspection) row(label, format string, args ...any) {
	fmt.Fprintf(in.columns, "  %s\t%s\n", terminal.Escape(label), terminal.Escape(fmt.Sprintf(format, args...)))
}

func (in *inspection) identity() {
	m := in.module
	in.heading(m.File.Path)
	in.row("format", "%s", formatOf(m))
	in.row("architecture", "%v", m.File.Arch)
	in.row("image base", "%v", m.File.Base)
	id := m.ID
	if m.File.Kind == object.ELF && id.Code == "" {
		if id.Code = "none (link with --build-id for one)"; id.Debug != "" {
			id.Debug += " (a hash of .text)"
		}
	}
	in.row("code ID", "%s", cmp.Or(id.Code, "none"))
	in.row("debug ID", "%s", cmp.Or(id.Debug, "none"))
	if path := m.File.PDBPath(); path != "" {
		in.row("PDB", "%s", path)
	}
	if link, ok := m.File.DebugLink(); ok {
		in.row("debug link", "%s (checksum %08x)", link.Name, link.CRC)
	}
}

func formatOf(m *module.Module) string {
	if m.File.IsStandIn() {
		return "Breakpad symbols for " + m.SymbolFile().File.OS
	}
	if m.File.Kind != object.MachO {
		return m.File.Kind.String()
	}
	slices, _ := object.Slices(m.File.Path)
	if len(slices) < 2 {
		return m.File.Kind.String()
	}
	var names []string
	for _, s := range slices {
		names = append(names, s.Name)
	}
	return "Mach-O, universal: " + strings.Join(names, ", ")
}

func (in *inspection) unwindTables() {
	in.heading("Unwind tables")
	tables, code := in.module.Unwind().Tables(), in.module.File.CodeSize()
	if len(tables) == 0 {
		in.row("none", "%s", advice.WithoutTables(in.module.File))
	}
	for _, t := range tables {
		search := "no search table"
		if t.HasSearchTable {
			search = "with a search table"
		}
		share := 100 * float64(min(t.CoveredBytes, code)) / float64(max(code, 1))
		in.row(t.Name, "%d entries cover %d of %d bytes of code (%.1f%%), %s", t.Entries, t.CoveredBytes, code, share, search)
		if t.Err != nil {
			in.row("", "damaged: %v", t.Err)
			in.badTable = fmt.Errorf("%s: %s is damaged (%w); rebuild or reinstall it", in.module.File.Path, t.Name, t.Err)
		}
	}
}

func (in *inspection) disagreements() {
	const maxShown = 20
	m, count := in.module, 0
	for _, segment := range m.File.Segments {
		if !segment.Executable {
			continue
		}
		for d := range m.Unwind().Disagreements(segment.Addr, uint64(len(m.File.BytesAt(segment.Addr)))) {
			if count++; count == 1 {
				in.heading("Tables that disagree")
			}
			if count > maxShown {
				continue
			}
			if frames, _ := m.FramesAt(d.Addr); len(frames) > 0 {
				in.row(d.Addr.String(), "%s", frames[len(frames)-1].Text())
			}
			in.row("  "+d.First.Table, "%s", d.First.Rule)
			in.row("  "+d.Second.Table, "%s", d.Second.Rule)
		}
	}
	if count > maxShown {
		in.row("and", "%d more functions", count-maxShown)
	}
}

func (in *inspection) symbols() {
	m, search := in.module, in.module.DebugSearch()
	in.heading("Symbols")
	in.row("best source", "%v", m.SymbolLevel())
	if !m.File.IsStandIn() {
		in.row("in the binary", "%s", symbolContents(m.File))
	}
	in.attempts(search.Attempts, func() string { return symbolContents(search.File) })
	sym := m.SymbolFile()
	in.attempts(sym.Attempts, func() string {
		return fmt.Sprintf("Breakpad symbols of %s (%d functions)", sym.File.Name, sym.File.Summary().Functions)
	})
	if hint := advice.OnSymbols(m, true); hint != "" {
		in.row("advice", "%s", hint)
	}
}

func (in *inspection) attempts(attempts []locate.Attempt, contents func() string) {
	for _, attempt := range attempts {
		switch {
		case attempt.Err == nil:
			in.row("found", "%s: %s", attempt.Path, contents())
		case attempt.Refused():
			in.row("refused", "%s: %v", attempt.Path, attempt.Err)
		default:
			in.row("not found", "%s", attempt.Path)
		}
	}
}

func symbolContents(file *object.File) string {
	var parts []string
	count := func(table object.SymbolTable, what string) {
		if table == nil {
			return
		}
		n := 0
		for range table.Code() {
			n++
		}
		parts = append(parts, fmt.Sprintf("%s (%d functions)", what, n))
	}
	count(file.Exports(), "exports")
	count(file.Symbols(), "symbol table")
	if file.HasDebugInfo() {
		parts = append(parts, "debug info")
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

func (in *inspection) address(a addr.File) {
	m := in.module
	in.heading("At " + a.String())
	frames, _ := m.FramesAt(a)
	if len(frames) == 0 {
		in.row("no code", "the address is in no executable segment")
		return
	}
	label := "function"
	for _, f := range frames {
		in.row(label, "%s", f.Text())
		label = "inlined into"
	}
	if loc := m.Resolve(a); loc.Size > 0 {
		in.row("bounds", "%v to %v", loc.Start, loc.Start+addr.File(loc.Size))
	}
	rules := m.Unwind().Describe(a)
	if len(rules) == 0 {
		in.row("no rule", "a walk tries the frame pointer here")
	}
	for _, r := range rules {
		if r.Err != nil {
			in.row(r.Table, "unusable: %v", r.Err)
		} else {
			in.row(r.Table, "%s", r.Rule)
		}
	}
}
