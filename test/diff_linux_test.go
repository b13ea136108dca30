package test

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
)

// recordStages returns a recording in which each function has its time to within 1.5%. A busy machine
// spoils one now and then, and diff would be right to report that, so those are made again.
func recordStages(t *testing.T, program string, parse int) string {
	for range 4 {
		r := harness.Record(t, "-r", "4000", program, "200", strconv.Itoa(parse), "200", "200")
		stacks, faithful := r.Stacks(), true
		for name, ms := range map[string]int{"scan": 200, "parse": parse, "check": 200, "emit": 200} {
			faithful = faithful && math.Abs(float64(stacks.With(name).Total())/float64(4*ms)-1) < 0.015
		}
		if faithful && stacks.With("[unsampled]").Total() <= 8 {
			return r.Path
		}
	}
	t.Skip("this machine is too busy to measure 200 ms to within 3")
	return ""
}

func TestDiffTellsRegressionsFromNoise(t *testing.T) {
	program, rebuilt := harness.Program(t, "stages"), harness.Program(t, "stages", "-O1", "-falign-functions=256")
	var unchanged []string
	for i := range 7 {
		unchanged = append(unchanged, recordStages(t, []string{program, rebuilt}[i%2], 200))
	}
	for i, before := range unchanged { // 21 pairs
		for _, after := range unchanged[:i] {
			harness.New(t, "diff", "--fail-above", "0", before, after).Exits(0)
		}
	}
	// A tenth of one function, and a tenth of the whole run.
	for _, parse := range []int{220, 280} {
		after := recordStages(t, rebuilt, parse)
		result := harness.New(t, "diff", "--json", "--no-inlines", "--fail-above", "5%", unchanged[0], after).Exits(1, "regression: parse")
		var doc struct {
			Failed    bool
			Functions []struct {
				Name string
				Self struct{ Change, Margin float64 }
			}
		}
		if err := json.Unmarshal([]byte(result.Stdout), &doc); err != nil || !doc.Failed {
			t.Fatalf("%v in:\n%s", err, result.Stdout)
		}
		for _, f := range doc.Functions {
			if planted := map[string]float64{"parse": float64(parse - 200)}[f.Name]; math.Abs(f.Self.Change-planted) > f.Self.Margin {
				t.Errorf("%s changed by %+v, want %v ms", f.Name, f.Self, planted)
			}
		}
		if text := harness.New(t, "diff", "--fail-above", "5", unchanged[0], after).Exits(1, "regression").Stdout; !strings.Contains(text, "parse") {
			t.Errorf("parse is missing from:\n%s", text)
		}
		harness.New(t, "diff", "--fail-above", "5", after, unchanged[0]).Exits(0)
		harness.New(t, "diff", unchanged[0], after).Exits(0) // no gate
	}
	harness.New(t, "diff", "--fail-above", "-1", unchanged[0], unchanged[1]).Exits(2, "percentage")
}
