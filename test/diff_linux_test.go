package test

import (
	"encoding/json"
	"math"
	"slices"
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

// regressed returns which of the four functions fail the gate. The kernel's are left
// out, since on a busy machine its work of switching threads does change between runs.
func regressed(t *testing.T, percent, before, after string) string {
	result := harness.New(t, "diff", "--json", "--fail-above", percent, before, after).Finish()
	var doc struct {
		Failed    bool
		Functions []struct {
			Name       string
			Regression bool
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &doc); err != nil || doc.Failed != (result.Status == 1) {
		t.Fatalf("exit status %d, %v:\n%s%s", result.Status, err, result.Stdout, result.Stderr)
	}
	if doc.Failed {
		t.Log(result.Stderr)
	}
	var names []string
	for _, f := range doc.Functions {
		if f.Regression && slices.Contains([]string{"scan", "parse", "check", "emit"}, f.Name) {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestDiffTellsRegressionsFromNoise(t *testing.T) {
	program, rebuilt := harness.Program(t, "stages"), harness.Program(t, "stages", "-O1", "-falign-functions=256")
	var unchanged []string
	for i := range 7 {
		unchanged = append(unchanged, recordStages(t, []string{program, rebuilt}[i%2], 200))
	}
	base := unchanged[0]
	for i, before := range unchanged { // 21 pairs
		for _, after := range unchanged[:i] {
			if got := regressed(t, "0", before, after); got != "" {
				t.Errorf("nothing changed, yet these regressed: %s", got)
			}
		}
	}
	// A tenth of one function, and a tenth of the whole run.
	for _, parse := range []int{220, 280} {
		after := recordStages(t, rebuilt, parse)
		if got, back := regressed(t, "5%", base, after), regressed(t, "5", after, base); got != "parse" || back != "" {
			t.Errorf("at %d ms, %q regressed, and %q the other way; want parse, and none", parse, got, back)
		}
		if text := harness.New(t, "diff", base, after).Exits(0).Stdout; !strings.Contains(text, "parse") {
			t.Errorf("parse is missing from:\n%s", text)
		}
	}
	harness.New(t, "diff", "--fail-above", "0", base, base).Exits(0)
	harness.New(t, "diff", "--fail-above", "-1", base, base).Exits(2, "percentage")
}
