package report

import (
	"fmt"

	"github.com/skink-profiler/skink/internal/profile/diff"
)

var outcomeNames = [...]string{diff.Pass: "no regression", diff.CannotTell: "cannot tell", diff.Regression: "regression"}

// Verdict words a gate's answer in one line, with the way out if it is no answer.
func Verdict(c *diff.Comparison, v *diff.Verdict) string {
	line := outcomeNames[v.Outcome] + ": " + reason(c, v)
	switch {
	case v.Outcome != diff.CannotTell:
		return line
	case c.Measured():
		return line + "; record more runs, or use a quieter machine"
	}
	return line + "; measure the noise with --runs 7 and the two commands, or with two folders of runs"
}

func reason(c *diff.Comparison, v *diff.Verdict) string {
	limit, total := fmt.Sprintf("%.10g%%", 100*v.Limit), growth(c, c.Total.Delta)
	var text string
	switch v.Cause {
	case diff.FunctionsGrew:
		if text = v.Functions[0].Name; len(v.Functions) > 1 {
			text += fmt.Sprintf(" and %d more", len(v.Functions)-1)
		}
		text += " grew by more than " + limit
	case diff.TotalGrew:
		text = fmt.Sprintf("the total grew by more than %s (%s)", limit, total)
	case diff.WaitsGrew:
		text = fmt.Sprintf("waits made the run more than %s longer (+%s; see --time blocked)", limit, duration(v.Amount))
	case diff.TotalUncertain:
		return fmt.Sprintf("the total changed by %s, but noise may hide as much as %s", total, growth(c, v.Amount))
	default:
		return fmt.Sprintf("the total changed by %s, and the limit is %s", total, limit)
	}
	switch {
	case v.Outcome == diff.Regression:
		return text
	case c.Measured() || !c.Before[0].Measure.IsTime():
		return text + ", but noise may explain that"
	}
	return text + ", but one pair cannot tell the machine from the code"
}
