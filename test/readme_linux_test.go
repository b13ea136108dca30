package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// The first record and report commands that the README offers for pasting run as they are written,
// in what looks like a fresh clone after `make build`.
func TestReadmeFirstCommands(t *testing.T) {
	t.Parallel()
	readme := harness.ReadFile(t, filepath.Join(testenv.Root(), "README.md"))
	clone := testenv.TempDir(t)
	if err := os.CopyFS(filepath.Join(clone, "test", "programs"), os.DirFS(harness.Source(""))); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(harness.Skink(), filepath.Join(clone, "skink")); err != nil {
		t.Fatal(err)
	}
	runFirst := func(command string) harness.Result {
		line := regexp.MustCompile(`(?m)^(?:make build && )?((?:\./)?skink ` + command + `\b.*)`).FindSubmatch(readme)
		if line == nil {
			t.Fatalf("the README shows no `skink %s`", command)
		}
		shell := harness.NewProgram(t, "sh", "-c", `PATH=$PWD:$PATH; `+string(line[1]))
		shell.Dir = clone
		return shell.Unprivileged().Exits(0)
	}

	summary := runFirst("record").Stderr
	stacks := harness.Open(t, filepath.Join(clone, "profile.json.gz")).Stacks()
	stacks.WantAtLeast("_start", 75)
	// The rest is time that an ordinary user gets no stack for, and how much that is depends on the machine.
	stacks.Without("[kernel]").Without("[unsampled]").WantAtLeast("_start", 99)
	for name, text := range map[string]string{"summary": summary, "report": runFirst("report").Stdout} {
		if rows := strings.Count(text, "% "); rows < 5 {
			t.Errorf("the %s lists no hot functions:\n%s", name, text)
		}
	}
}
