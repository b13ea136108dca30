package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/atomicfile"
	"github.com/skink-profiler/skink/internal/locate"
	"github.com/skink-profiler/skink/internal/record"
)

const (
	defaultRate = 1000
	minRate     = 0.1
	maxRate     = 100_000 // the kernel's timer goes no faster
)

func init() { commands = append(commands, newRecordCommand) }

type recordFlags struct {
	output outputFlags
	rate   float64
}

func newRecordCommand() *cobra.Command {
	var f recordFlags
	cmd := &cobra.Command{
		Use:   "record [flags] [--] COMMAND [ARGUMENT...]",
		Short: "Run a command and record where its time goes",
		Long: "Run a command, sample all its threads and child processes, and save a profile with named stacks.\n" +
			"The command keeps its terminal and its signals, and skink exits with its status.",
		Example: "  skink record -- g++ -O2 -c big.cc\n  skink record -o build.json.gz -r 250 -- make -j8",
		RunE:    func(_ *cobra.Command, args []string) error { return f.run(args) },
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	f.output.register(flags)
	flags.Float64VarP(&f.rate, "rate", "r", defaultRate, "samples per second of a thread's CPU time, in `HZ`")
	return cmd
}

func (f *recordFlags) options(args []string) (record.Options, error) {
	o := record.Options{Command: args, Finder: &locate.Finder{}}
	switch {
	case len(args) == 0:
		return o, usagef("name a command to record, as in: skink record -- ./program")
	case !(f.rate >= minRate && f.rate <= maxRate):
		return o, usagef("--rate must be between %v and %v, not %v", minRate, maxRate, f.rate)
	}
	o.Interval = time.Duration(float64(time.Second) / f.rate)
	return o, nil
}

func (f *recordFlags) run(args []string) error {
	options, err := f.options(args)
	if err != nil {
		return err
	}
	out, err := atomicfile.Create(f.output.path)
	if err != nil {
		return err
	}
	defer out.Discard()
	if info, err := os.Stat(out.Path); err != nil || info.Mode().IsRegular() {
		options.Journal = record.NewJournal(out.Path + ".journal")
	}

	result, err := record.Live(options)
	if err != nil {
		return err
	}
	if err := finishAndSave(result.Recorder, out); err != nil {
		return err
	}
	options.Journal.Remove()

	status, signal := result.Wait()
	if signal != nil {
		fmt.Fprintf(os.Stderr, "The command was ended by a signal: %v.\n", signal)
	}
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}
