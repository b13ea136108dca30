package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/pipeline/backtrace"
)

func newBacktraceCommand() *cobra.Command {
	var options backtrace.Options
	var places symbolFlags
	var pid int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "backtrace [--exe PATH] [--sysroot DIR] [--json] CORE | MINIDUMP | -p PID",
		Short: "Print every thread's stack, from a core file, a minidump or a running process",
		Long: `Print the stack of every thread, innermost frame first and the crashing thread first.

A core may come from Linux, gdb's gcore or qemu-user, and from x86-64, i386, arm64 or ARM.
A minidump may come from Windows, macOS, Linux or Android. Its modules are found by their IDs,
as binaries, PDBs, dSYMs or Breakpad files.
A running process goes on as it was: a thread is stopped only for a moment, if at all.`,
		Example: `  skink backtrace core
  skink backtrace --exe build/server --sysroot /usr/aarch64-linux-gnu core.1234
  skink backtrace --symbol-dir build crash.dmp
  skink backtrace --json -p 1234`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			isLive := cmd.Flags().Changed("pid")
			if err := checkBacktraceUsage(args, isLive, pid); err != nil {
				return err
			}
			finder, err := places.finder()
			if err != nil {
				return err
			}
			options.Finder, options.Sysroot = finder, finder.Sysroot
			progress := terminal.StartProgress("Reading stacks")
			var trace *backtrace.Trace
			if isLive {
				trace, err = backtrace.OfProcess(pid, options)
			} else {
				trace, err = backtrace.OfFile(args[0], options)
			}
			progress.Stop()
			if err != nil {
				return err
			}
			write := trace.WriteText
			if asJSON {
				write = trace.WriteJSON
			}
			err = write(cmd.OutOrStdout())
			for _, note := range trace.Notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "skink:", terminal.Escape(note))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&options.Exe, "exe", "e", "", "the program is at `PATH`, and not where it ran")
	places.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().IntVarP(&pid, "pid", "p", 0, "read the running process `PID`")
	return cmd
}

func checkBacktraceUsage(args []string, isLive bool, pid int) error {
	switch {
	case isLive && len(args) > 0:
		return usagef("name a core file or minidump, or -p PID, not both")
	case isLive && pid <= 0:
		return usagef("-p takes a process ID, and %d is none", pid)
	case !isLive && len(args) == 0:
		return usagef("name a core file or a minidump, or a running process with -p PID")
	case len(args) > 1:
		return usagef("name one core file or minidump; the program goes after --exe")
	}
	return nil
}
