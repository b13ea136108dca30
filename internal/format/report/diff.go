package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/internal/profile/diff"
)

// Diff prints the functions that changed beyond noise; with all, the others too.
func Diff(w io.Writer, c *diff.Comparison, all bool, o Options) error {
	p := newPage(w, c.Before, o)
	fmt.Fprintf(p.out, "Before: %s\nAfter:  %s (%+.1f%%)\n", totals(c.Before), totals(c.After), 100*(c.After.Measure.Number(c.After.Total)/c.Before.Measure.Number(c.Before.Total)-1))
	switch common := 100 * (c.Common - 1); {
	case !p.Measure.IsTime() && c.Common == 0:
	case !p.Measure.IsTime():
		fmt.Fprintf(p.out, "Most functions changed by %+.1f%%. %s are compared as they are.\n", common, p.word("Times", "Sizes", "Counts"))
	case c.Common == 0:
		fmt.Fprintln(p.out, "Too few functions are well sampled to tell the machine's speed, so times are compared as they are.")
	case c.Speed == 1:
		fmt.Fprintf(p.out, "Most functions changed by %+.1f%%. Times are compared as they are.\n", common)
	case c.Speed == c.Common:
		fmt.Fprintf(p.out, "Most functions changed by %+.1f%%, which is taken as the machine's speed and left out below.\n", common)
	default:
		fmt.Fprintf(p.out, "Most functions changed by %+.1f%%. Only %+.1f%% is taken as the machine's speed and left out below; see --max-drift.\n", common, 100*(c.Speed-1))
	}
	fmt.Fprintf(p.out, "Margins cover sampling error and %.1f%% of noise between runs, at 99%% for all functions together.\n", 100*c.Noise)
	for i, r := range []*calltree.Result{c.Before, c.After} {
		which := []string{"first", "second"}[i]
		if r.Runnable > r.Running/4 {
			fmt.Fprintf(p.out, "Warning: in the %s recording, threads waited %s for a CPU. A busy machine's speed varies within a run; see --noise.\n", which, duration(r.Runnable))
		}
		if lost := tally(r.Profile.Meta.Quality.Lost); lost != "" {
			fmt.Fprintf(p.out, "Warning: lost in the %s recording: %s.\n", which, lost)
		}
	}
	if !slices.ContainsFunc(c.Functions, (*diff.Function).Significant) {
		fmt.Fprintln(p.out, "\nNo function changed by more than its margin; --all lists them.")
	}
	p.changes("Self time", c, all, func(f *diff.Function) diff.Change { return f.Self })
	p.changes("Total time, of callers", c, all, func(f *diff.Function) diff.Change {
		if f.Total.Before == f.Self.Before && f.Total.After == f.Self.After {
			return diff.Change{}
		}
		return f.Total
	})
	return p.out.Flush()
}

func (p page) changes(title string, c *diff.Comparison, all bool, of func(*diff.Function) diff.Change) {
	rows := slices.DeleteFunc(slices.Clone(c.Functions), func(f *diff.Function) bool {
		return of(f) == diff.Change{} || (!all && !of(f).Significant())
	})
	if len(rows) == 0 {
		return
	}
	slices.SortStableFunc(rows, func(a, b *diff.Function) int { return cmp.Compare(of(b).Delta.Abs(), of(a).Delta.Abs()) })
	rows, more := first(rows, p.Limit)
	t := table{numbers: 5}
	t.add("Before", "After", "Change", "Margin", "", "", "Module", "Function")
	for _, f := range rows {
		change := of(f)
		sign, relative, verdict := "+", "new", "more"
		if change.Delta < 0 {
			sign, verdict = "-", "less"
		}
		if change.Before > 0 {
			relative = fmt.Sprintf("%+.1f%%", 100*float64(change.Delta)/float64(change.Before))
		}
		if !change.Significant() {
			verdict = "~"
		}
		t.add(p.cell(change.Before), p.cell(change.After), sign+p.cell(change.Delta.Abs()), "±"+p.cell(change.Margin), relative, verdict, terminal.Escape(f.Module), "")
	}
	fmt.Fprintf(p.out, "\n%s:\n", strings.Replace(title, "time", p.word("time", "size", "count"), 1))
	p.finish(t, func(i, room int) string { return shorten(terminal.Escape(rows[i].Name), max(room, minNameWidth)) })
	if more > 0 {
		fmt.Fprintf(p.out, "Left out: %s; %s.\n", count(more, "function"), p.showAll())
	}
}

type jsonDiff struct {
	Version   int                `json:"version"`
	Time      string             `json:"time"`
	Unit      string             `json:"unit"`
	Before    float64            `json:"before"`
	After     float64            `json:"after"`
	Common    float64            `json:"common_factor,omitempty"`
	Speed     float64            `json:"speed_factor"`
	Noise     float64            `json:"noise_percent"`
	Failed    bool               `json:"failed"`
	Functions []jsonDiffFunction `json:"functions"`
	LeftOut   int                `json:"left_out"`
}

type jsonDiffFunction struct {
	Name       string     `json:"name"`
	Module     string     `json:"module,omitempty"`
	Self       jsonChange `json:"self"`
	Total      jsonChange `json:"total"`
	Regression bool       `json:"regression"`
}

type jsonChange struct {
	Before      float64 `json:"before"`
	After       float64 `json:"after"`
	Change      float64 `json:"change"`
	Margin      float64 `json:"margin"`
	Significant bool    `json:"significant"`
}

// DiffJSON is Diff for programs. The limit never drops a regression.
func DiffJSON(w io.Writer, c *diff.Comparison, regressions []*diff.Function, all bool, o Options) error {
	doc := jsonDiff{
		Version: jsonVersion, Time: c.Before.Selection.Kind.String(), Unit: "ms",
		Before: c.Before.Measure.Number(c.Before.Total), After: c.After.Measure.Number(c.After.Total),
		Common: c.Common, Speed: c.Speed, Noise: 100 * c.Noise, Failed: len(regressions) > 0, Functions: []jsonDiffFunction{},
	}
	if m := c.Before.Measure; !m.IsTime() {
		doc.Unit = m.String()
	}
	convert := func(change diff.Change) jsonChange {
		in := c.Before.Measure.Number
		return jsonChange{in(change.Before), in(change.After), in(change.Delta), in(change.Margin), change.Significant()}
	}
	regressed := map[*diff.Function]bool{}
	for _, f := range regressions {
		regressed[f] = true
	}
	for _, f := range c.Functions {
		if regressed[f] || ((all || f.Significant()) && (o.Limit == 0 || len(doc.Functions) < o.Limit)) {
			doc.Functions = append(doc.Functions, jsonDiffFunction{f.Name, f.Module, convert(f.Self), convert(f.Total), regressed[f]})
		}
	}
	doc.LeftOut = len(c.Functions) - len(doc.Functions)
	return writeJSON(w, doc)
}
