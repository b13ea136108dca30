package test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/guest"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// recordStages records two builds in turn, with parse taking each of the times. That happens in a guest
// with its own clock: a busy host would truly change the stages' times, and diff would be right to say so.
// Root gets the ticks in the kernel too, whose number an ordinary user's margins must allow for.
func recordStages(t *testing.T, parseTimes ...int) (paths []string) {
	machine := guest.AMD64.WithOwnClock()
	files := map[string]string{"/bin/skink": machine.Build(t, "./cmd/skink")}
	for build, flags := range [][]string{nil, {"-O1", "-falign-functions=256"}} {
		flags = slices.Concat(harness.CFlags, flags, []string{harness.Source("stages.c"), "-static", "-DSPIN_STEP=20000"})
		files[fmt.Sprintf("/%d/stages", build)] = testenv.Compile(t, "stages", machine.Compiler, flags...)
	}
	var commands []guest.Command
	for i, parse := range parseTimes {
		args := fmt.Sprintf("skink record -s -r 2000 /%d/stages 200 %d 200 200", i%2, parse)
		commands = append(commands, guest.Command{Args: strings.Fields(args), Sysctls: map[string]string{"kernel.kptr_restrict": "2"}, Fetch: []string{"profile.json.gz"}})
	}
	for _, r := range machine.Run(t, files, commands...) {
		if r.Status != 0 {
			t.Fatalf("status %d:\n%s", r.Status, r.Stderr)
		}
		paths = append(paths, harness.WriteFile(t, filepath.Join(t.TempDir(), "profile.json.gz"), r.Files["profile.json.gz"]))
	}
	return paths
}

// regressed returns which of the four functions fail the gate. The guest's speed is steady, so one pair can tell.
func regressed(t *testing.T, percent, before, after string) string {
	result := harness.New(t, "diff", "--json", "--max-drift", "0", "--fail-above", percent, before, after).Finish()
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
	t.Parallel()
	recordings := recordStages(t, 200, 200, 200, 200, 200, 200, 200, 220, 280)
	base, unchanged := recordings[0], recordings[:7]
	for i, before := range unchanged { // 21 pairs
		for _, after := range unchanged[:i] {
			if got := regressed(t, "0", before, after); got != "" {
				t.Errorf("nothing changed, yet these regressed: %s", got)
			}
		}
	}
	// A tenth of one function, and a tenth of the whole run.
	for parse, after := range map[int]string{220: recordings[7], 280: recordings[8]} {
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
