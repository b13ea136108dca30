package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestKilledRecorderLeavesAJournalToReport(t *testing.T) {
	t.Parallel()
	program, out := harness.Program(t, "loader"), filepath.Join(testenv.TempDir(t), "p.json.gz")
	// The second change of the journal comes a whole period after the work has ended.
	const script = `"$0" work
		for change in 1 2; do
			was=$(cksum "$1" 2>&1)
			while [ "$(cksum "$1" 2>&1)" = "$was" ]; do sleep 0.1; done
		done
		kill -KILL $PPID`
	harness.New(t, "record", "-s", "-o", out, "--", "sh", "-c", script, program, out+".journal").Exits(-1)

	harness.New(t, "report", out).Exits(1, "skink report "+out+".journal")
	harness.ParseFolded(t, harness.Output(t, "report", "--format", "folded", out+".journal")).WantTime("main;work;spin", 150)

	importing(t, out+".journal").Recording(0).Stacks().WantTime("main;work;spin", 150)
	// A later run tells of the journal, and leaves it be.
	harness.NewRecord(t, "-o", out, "true").Exits(0, "skink import "+out+".journal")
	harness.New(t, "report", out).Exits(0, "skink import "+out+".journal")

	harness.WriteFile(t, program, harness.ReadFile(t, harness.Program(t, "deep")))
	if modules := harness.Output(t, "report", "--modules", out+".journal"); !strings.Contains(modules, "another build") {
		t.Errorf("a rebuilt program is not refused:\n%s", modules)
	}
}

func TestMistypedCommandGetsASuggestion(t *testing.T) {
	t.Parallel()
	harness.New(t, "reprot").Exits(2, "\n  report")
}
