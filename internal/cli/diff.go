package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/format/report"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/internal/profile/diff"
)

type diffFlags struct {
	selectionFlags
	machine   diff.Options
	failAbove float64
	json, all bool
	stacks    calltree.Options
	options   report.Options
}

func newDiffCommand() *cobra.Command {
	f := diffFlags{machine: diff.Defaults}
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Print what changed between two profiles, beyond noise",
		Long: "Compare two profiles of the same work, function by function. A change counts only beyond its margin, and after\n" +
			"taking out the factor by which most functions changed alike, which is put down to the machine's speed.",
		Example: "  skink diff main.json.gz branch.json.gz\n  skink diff --fail-above 5 --json main.json.gz branch.json.gz",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.checkSelection(cmd.Flags().Changed); err != nil {
				return err
			}
			if f.options.Limit < 0 {
				return usagef("--limit must be a number of rows, or 0 for all")
			}
			return f.run(args, cmd.Flags().Changed("fail-above"), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var((*percentFlag)(&f.failAbove), "fail-above", "exit with status 1 if a function grew by more than `PERCENT` of its own time in BEFORE")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	flags.BoolVar(&f.all, "all", false, "also list the functions that stayed within their margins")
	flags.IntVar(&f.options.Limit, "limit", 30, "print at most `N` rows of a table, or all if 0")
	flags.Var((*percentFlag)(&f.machine.Noise), "noise", "expect a function to differ by `PERCENT` between runs, as a standard deviation")
	flags.Var((*percentFlag)(&f.machine.MaxDrift), "max-drift", "put a common change of up to `PERCENT` down to the machine; 0 compares times as they are")
	flags.BoolVar(&f.stacks.NoInlines, "no-inlines", false, "give the time of inlined functions to their callers")
	f.registerSelection(cmd)
	return cmd
}

func (f *diffFlags) run(paths []string, gate bool, stdout io.Writer) error {
	var results [2]*calltree.Result
	for i, path := range paths {
		p, err := loadForReport([]string{path})
		if err != nil {
			return err
		}
		if i == 1 && f.event == "" { // the two may differ in which measure and kind of time come first
			_ = preferEvent(p, results[0].Measure.Name)
			f.time = results[0].Selection.Kind.String()
		}
		selection, err := f.selection(p)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if results[i] = calltree.New(p, f.stacks).Select(selection); results[i].Total == 0 {
			return fmt.Errorf("nothing to compare in %s: %s", path, report.WhyEmpty(results[i]))
		}
	}
	c, err := diff.Compare(results[0], results[1], f.machine)
	if err != nil {
		return fmt.Errorf("cannot compare %s with %s: %w", paths[0], paths[1], err)
	}
	var regressions []*diff.Function
	if gate {
		regressions = c.Regressions(f.failAbove)
	}
	if f.options.Width = report.TerminalWidth(stdout); f.json {
		err = report.DiffJSON(stdout, c, regressions, f.all, f.options)
	} else {
		err = report.Diff(stdout, c, f.all, f.options)
	}
	switch {
	case err != nil && !errors.Is(err, syscall.EPIPE):
		return err
	case len(regressions) == 0:
		return nil
	case len(regressions) == 1:
		return fmt.Errorf("regression: %s grew by more than %v%%", regressions[0].Name, (*percentFlag)(&f.failAbove))
	}
	return fmt.Errorf("regression: %s and %d more grew by more than %v%%", regressions[0].Name, len(regressions)-1, (*percentFlag)(&f.failAbove))
}

// percentFlag is a fraction, typed as 5 or 5%.
type percentFlag float64

func (*percentFlag) Type() string     { return "percent" }
func (p *percentFlag) String() string { return strconv.FormatFloat(100*float64(*p), 'g', 10, 64) }

func (p *percentFlag) Set(text string) error {
	value, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(value >= 0) || value > math.MaxInt32 {
		return errors.New("give a percentage of 0 or more, such as 5 or 2.5")
	}
	*p = percentFlag(value / 100)
	return nil
}
