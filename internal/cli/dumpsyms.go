package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/module/dumpsyms"
	"github.com/skink-profiler/skink/internal/symbols"
)

func newDumpSymsCommand() *cobra.Command {
	places := symbolFlags{noBreakpad: true}
	var output, store string
	cmd := &cobra.Command{
		Use:   "dump-syms BINARY [-o FILE | --store DIR]",
		Short: "Write a binary's Breakpad symbol file",
		Long: `Write the functions, lines, inlined calls and unwind rules of a binary and its debug file
as a Breakpad symbol file, to standard output unless -o or --store is given.
BINARY may be ELF, Mach-O or PE, or else a debug file, a dSYM or a PDB.`,
		Example:               "  skink dump-syms ./server -o server.sym\n  skink dump-syms libfoo.so --store symbols\n  skink dump-syms --arch arm64 App -o App.sym",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return usagef("name one binary")
			case output != "" && store != "":
				return usagef("give -o or --store, not both")
			case sameFile(output, args[0]):
				return usagef("-o names the binary itself; name another file, such as %s.sym", args[0])
			}
			m, err := openModule(args[0], &places)
			if err != nil {
				return err
			}
			defer m.Close()
			if err := dumpsyms.Check(m); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if store != "" {
				if output, err = dumpsyms.PlaceInStore(m, store); err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
			}
			if output == "" {
				return dumpSymbols(m, cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			return saveSymbols(cmd, m, output, store != "")
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE`")
	cmd.Flags().StringVarP(&store, "store", "s", "", "write to `DIR`/NAME/ID/NAME.sym, and print that path")
	places.register(cmd.Flags())
	places.registerArch(cmd.Flags())
	return cmd
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func saveSymbols(cmd *cobra.Command, m *module.Module, path string, inStore bool) error {
	if inStore {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil { //nolint:gosec // the umask decides: a web server may have to read it
			return err
		}
	}
	file, err := outfile.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := dumpSymbols(m, file, cmd.ErrOrStderr()); err != nil {
		return err
	}
	if err := file.Commit(); err != nil || !inStore {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), terminal.Escape(path))
	return err
}

func dumpSymbols(m *module.Module, out, messages io.Writer) error {
	progress := terminal.StartProgress("reading symbols")
	defer progress.Stop()
	dump := dumpsyms.Dump(m, func(done, total int) { progress.Update("reading symbols", int64(done), int64(total)) })
	progress.Stop()
	if err := damage(m); err != nil {
		return err
	}
	lacksNames := m.SymbolLevel() < symbols.SymbolTable
	if hint := advice.OnSymbols(m, lacksNames); hint != "" {
		if lacksNames {
			hint += " (dump-syms reads no .sym file, and asks no --symbol-server)"
		}
		fmt.Fprintln(messages, "skink:", terminal.Escape(m.File.Path+": "+hint))
	}
	if lack := advice.MissingTable(m.File); lack != "" {
		fmt.Fprintln(messages, "skink:", terminal.Escape(m.File.Path+": "+lack+"; name the binary to get all unwind rules"))
	}
	return dump.Finish(out)
}
