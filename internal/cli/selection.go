package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

var timeKinds = []string{"cpu", "blocked", "wall"} // by calltree.Kind

// selectionFlags pick samples, for each command that reads a profile.
type selectionFlags struct {
	time               string
	processes, threads []string
	from, to           time.Duration
	during             string
}

func (f *selectionFlags) registerSelection(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.time, "time", "cpu", "`KIND` of time: cpu, blocked or wall")
	flags.StringArrayVar(&f.processes, "process", nil, "keep the process with this `ID` or name (repeatable)")
	flags.StringArrayVar(&f.threads, "thread", nil, "keep the thread with this `ID` or name (repeatable)")
	flags.DurationVar(&f.from, "from", 0, "start this `DURATION` into the recording, such as 1.5s")
	flags.DurationVar(&f.to, "to", 0, "end this `DURATION` into the recording")
	flags.StringVar(&f.during, "during", "", "keep the time that threads spend inside the markers called `NAME`")
	completeFrom(cmd, "time", timeKinds)
}

func completeFrom(cmd *cobra.Command, flag string, values []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func (f *selectionFlags) checkSelection(given func(flag string) bool) error {
	f.time = strings.ToLower(f.time)
	switch {
	case !slices.Contains(timeKinds, f.time):
		return usagef("unknown --time %q; choose from: %s", f.time, strings.Join(timeKinds, ", "))
	case f.from < 0 || f.to < 0:
		return usagef("--from and --to count from the start of the recording, and cannot be negative")
	case given("to") && f.to <= f.from:
		return usagef("--to (%v) must be later than --from (%v)", f.to, f.from)
	case given("during") && f.during == "":
		return usagef("the name of the marker is empty")
	}
	return nil
}

func (f *selectionFlags) selection(p *profile.Profile) (s calltree.Selection, err error) {
	s = calltree.Selection{Kind: calltree.Kind(slices.Index(timeKinds, f.time)), From: f.from, To: f.to}
	if s.Threads, err = calltree.FindThreads(p, f.processes, f.threads); err == nil && f.during != "" {
		s.During, err = calltree.FindDuring(p, f.during)
	}
	return s, err
}
