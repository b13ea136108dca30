package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
)

func newInspectCommand() *cobra.Command {
	var relative bool
	var places symbolFlags
	cmd := &cobra.Command{
		Use:   "inspect BINARY [ADDRESS]",
		Short: "Show a binary's IDs, unwind tables and symbols",
		Long: `Show what skink knows of a binary: its IDs, its unwind tables and how much code they cover,
where two of them disagree, and where its symbols were looked for and found.

With an address, also show the function there and each table's rule for finding its caller.`,
		Example: "  skink inspect /usr/lib/x86_64-linux-gnu/libc.so.6\n  skink inspect ./server 0x4a1f0",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return usagef("name one binary, and at most one address in it")
			}
			addresses, err := parseAddresses(args[1:])
			if err != nil {
				return err
			}
			m, err := openModule(args[0], &places)
			if err != nil {
				return err
			}
			defer m.Close()

			progress := terminal.StartProgress("reading " + args[0])
			defer progress.Stop()
			in := inspection{module: m}
			in.identity()
			in.unwindTables()
			in.disagreements()
			in.symbols()
			for _, a := range addresses {
				in.address(fileAddress(m, a, relative))
			}
			progress.Stop()
			return cmp.Or(in.writeTo(cmd.OutOrStdout()), damage(m), in.badTable)
		},
	}
	cmd.Flags().BoolVar(&relative, "relative", false, "count the address from the image base, as profiles do")
	places.register(cmd.Flags())
	places.registerArch(cmd.Flags())
	return cmd
}

// inspection gathers headings and rows of two columns.
type inspection struct {
	module   *module.Module
	text     strings.Builder
	badTable error
}

func (in *inspection) heading(title string) {
	if in.text.Len() > 0 {
		in.text.WriteByte('\n')
	}
	fmt.Fprintln(&in.text, terminal.Escape(title))
}

func (in *inspection) row(label, format string, args ...any) {
	fmt.Fprintf(&in.text, "  %s\t%s\n", terminal.Escape(label), terminal.Escape(fmt.Sprintf(format, args...)))
}

func (in *inspection) writeTo(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(columns, in.text.String())
	return cmp.Or(err, columns.Flush())
}

func (in *inspection) identity() {
	m := in.module
	in.heading(m.File.Path)
	in.row("format", "%s", formatOf(m))
	in.row("architecture", "%v", m.File.Arch)
	in.row("image base", "%v", m.File.Base)
	switch {
	case m.File.Kind != object.ELF:
		in.row("code ID", "%s", cmp.Or(m.ID.Code, "none"))
		in.row("debug ID", "%s", cmp.Or(m.ID.Debug, "none"))
	case m.ID.Code == "" && m.ID.Debug != "":
		in.row("code ID", "none (link with --build-id for one)")
		in.row("debug ID", "%s (a hash of .text)", m.ID.Debug)
	default:
		in.row("code ID", "%s", cmp.Or(m.ID.Code, "none (link with --build-id for one)"))
		in.row("debug ID", "%s", cmp.Or(m.ID.Debug, "none"))
	}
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

// withoutTables says what it means that a file has no unwind table.
func withoutTables(file *object.File) string {
	switch lack := missingTable(file); {
	case lack != "" && file.Kind != object.ELF:
		return lack + "; name the binary"
	case file.Kind == object.PE && file.Arch == arch.I386:
		return "stacks depend on frame pointers; the tables of x86 code are in its PDB"
	}
	return "stacks depend on frame pointers; build with -fasynchronous-unwind-tables"
}

func (in *inspection) unwindTables() {
	in.heading("Unwind tables")
	tables, code := in.module.Unwind().Tables(), in.module.File.CodeSize()
	if len(tables) == 0 {
		in.row("none", "%s", withoutTables(in.module.File))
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
			if frames, _ := framesAt(m, d.Addr); len(frames) > 0 {
				in.row(d.Addr.String(), "%s", frameText(frames[len(frames)-1]))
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
	for _, attempt := range search.Attempts {
		switch {
		case attempt.Err == nil:
			in.row("found", "%s: %s", attempt.Path, symbolContents(search.File))
		case attempt.Refused():
			in.row("refused", "%s: %v", attempt.Path, attempt.Err)
		default:
			in.row("not found", "%s", attempt.Path)
		}
	}
	in.symbolFile()
	if hint := m.SymbolHint(true); hint != "" {
		in.row("advice", "%s", hint)
	}
}

func (in *inspection) symbolFile() {
	sym := in.module.SymbolFile()
	for _, attempt := range sym.Attempts {
		switch {
		case attempt.Err == nil:
			in.row("found", "%s: Breakpad symbols of %s (%d functions)", attempt.Path, sym.File.Name, sym.File.Summary().Functions)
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
	frames, _ := framesAt(m, a)
	if len(frames) == 0 {
		in.row("no code", "the address is in no executable segment")
		return
	}
	label := "function"
	for _, f := range frames {
		in.row(label, "%s", frameText(f))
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
