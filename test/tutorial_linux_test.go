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

// The tutorial's commands run as they are written, in their order, and show what the page says that they show.
func TestTutorial(t *testing.T) {
	t.Parallel()
	docs := filepath.Join(testenv.Root(), "docs")
	clone := testenv.TempDir(t)
	if err := os.CopyFS(filepath.Join(clone, "docs", "tutorial"), os.DirFS(filepath.Join(docs, "tutorial"))); err != nil {
		t.Fatal(err)
	}

	// For each command, by its start: patterns that both the page's output and the real one must match.
	claims := map[string][]string{
		"skink record -s -o before":      {`(?m)^8957504 words, checksum 5b0838e4$`, `(?m)^Whole stacks: `, `(?m)^Saved before.json.gz$`},
		"skink report --limit":           {`Function\n.*% .* libc\.so\.6 .*strlen`, `make_page \[inlined\]`},
		"skink report --format tree":     {` main\n.* lower_case \[inlined\]\n.*strlen`},
		"skink report --format inverted": {`callers\n.*strlen.*\n.* lower_case \[inlined\]\n.* main\n`},
		"skink report --lines":           {` 19 +for \(size_t i = 0; i < strlen\(page\); i\+\+\)`},
		"skink record -s -o after":       {`(?m)^8957504 words, checksum 5b0838e4$`, `(?m)^Saved after.json.gz$`},
		"skink diff before":              {`-(100\.0|99\.\d)% +less +libc\.so\.6 .*strlen`, `less +words +lower_case\n`},
		"skink diff --fail-above":        {`skink: regression: `, `(?m)^status 1$`},
	}
	page := string(harness.ReadFile(t, filepath.Join(docs, "tutorial.md")))
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)```").FindAllStringSubmatch(page, -1) {
		for _, step := range strings.Split(block[1], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step+"\n", "\n")
			shell := harness.NewProgram(t, "sh", "-c", "exec 2>&1; PATH="+filepath.Dir(harness.Skink())+":$PATH; "+command)
			shell.Dir = clone
			if command == "skink view before.json.gz" {
				shell.Args[2] = strings.Replace(shell.Args[2], command, "exec "+command, 1)
				checkServes(t, shell.Unprivileged())
				continue
			}
			printed := shell.Unprivileged().Exits(0).Stdout
			for start, patterns := range claims {
				if !strings.HasPrefix(command, start) {
					continue
				}
				delete(claims, start)
				for _, pattern := range patterns {
					if claim := regexp.MustCompile(pattern); !claim.MatchString(shown) || !claim.MatchString(printed) {
						t.Errorf("%s: want %s on the page:\n%s\nand in its output:\n%s", command, pattern, shown, printed)
					}
				}
			}
		}
	}
	for start := range claims {
		t.Errorf("the page has no command that starts with %q", start)
	}

	// "Most of the time", and after the fix, a small part of it.
	harness.Open(t, filepath.Join(clone, "before.json.gz")).Stacks().WantAtLeast("_start;*;*;main;lower_case", 60)
	after := harness.Open(t, filepath.Join(clone, "after.json.gz")).Stacks()
	after.With("lower_case;__strlen*").WantNone("lower_case still calls strlen")
	if share := after.Share("lower_case"); share > 30 {
		t.Errorf("lower_case still has %.0f%% of the time:\n%s", share, after)
	}
}
