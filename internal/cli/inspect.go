package cli

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/module/inspect"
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
			var at []addr.File
			for _, a := range addresses {
				at = append(at, fileAddress(m, a, relative))
			}
			text, badTable := inspect.Describe(m, at)
			progress.Stop()
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return cmp.Or(err, damage(m), badTable)
		},
	}
	cmd.Flags().BoolVar(&relative, "relative", false, "count the address from the image base, as profiles do")
	places.register(cmd.Flags())
	places.registerArch(cmd.Flags())
	return cmd
}
