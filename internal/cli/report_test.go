package cli

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/profile/profiletest"

	"github.com/skink-profiler/skink/test/testenv"
)

// inReportFolder moves to a folder that holds profile.json.gz and empty.json.
func inReportFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{"empty.json": "", "profile.json.gz": `
		process 10 make
		main;spawn(char const*){file=job.c line=7} 1
		main;wait 20 blocked
		process 20 cc
		main;parse;peek{inline} 2
		main;emit 4
		main;emit 8 runnable
		thread 21 worker
		run;emit 16`,
	} {
		out, err := outfile.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := format.Save(out, profiletest.Parse(t, text)); err != nil {
			t.Fatal(err)
		}
	}
}

func runReport(stdout io.Writer, args string) (stderr string, err error) {
	var messages strings.Builder
	cmd := newReportCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(append([]string{}, strings.Fields(args)...))
	cmd.SetOut(stdout)
	cmd.SetErr(&messages)
	err = cmd.Execute()
	return messages.String(), err
}

func TestReportFilters(t *testing.T) {
	inReportFolder(t)
	for args, want := range map[string]string{
		"":                                    "main;emit 4|main;parse;peek 2|main;spawn(char const*) 1|run;emit 16|",
		"--time Blocked":                      "main;wait 20|",
		"--time WALL --function emit":         "main;emit 12|run;emit 16|",
		"--process make":                      "main;spawn(char const*) 1|",
		"--process 20 --thread worker":        "run;emit 16|",
		"--thread 10 --thread Worker":         "main;spawn(char const*) 1|run;emit 16|",
		"--from 1ms --to 5ms":                 "main;emit 3|main;parse;peek 1|run;emit 4|",
		"--from 5ms --to 9ms --time blocked":  "main;wait 4|",
		"--function spawn":                    "main;spawn(char const*) 1|",
		"--function pars --no-inlines":        "main;parse 2|",
		"--thread 21 --per-thread":            "worker-20/21;run;emit 16|",
		"--process 10 --process make --to 1s": "main;spawn(char const*) 1|",
	} {
		var out strings.Builder
		stderr, err := runReport(&out, "--format Folded "+args)
		if got := strings.ReplaceAll(out.String(), "\n", "|"); got != want || err != nil || stderr != "" {
			t.Errorf("report %s = %s (%v, stderr %q); want %s", args, got, err, stderr, want)
		}
	}
}

func TestReportViews(t *testing.T) {
	inReportFolder(t)
	for args, want := range map[string]string{
		"":                                     "87.0%  20.0 ms",
		"--limit 1":                            "Left out: 5 functions with 13.0% of the self time",
		"--time wall":                          "23.0 ms on a CPU, 20.0 ms blocked and 8.0 ms waiting for a CPU",
		"--format tree":                        "app         peek [inlined]",
		"--format inverted":                    "app         main",
		"--format json":                        `"total_ms":23,`,
		"--format json empty.json":             `"functions":[]`,
		"--lines spawn":                        "job.c (source not available)",
		"--lines wait":                         "has no time in the selected samples",
		"--lines spawn --format json":          `"lines":[{"file":"job.c","line":7,"self_ms":1,"total_ms":1}]`,
		"--modules":                            "Process 20, cc",
		"--modules --format JSON --process cc": `"processes":[{"pid":20,"name":"cc","modules":[]}]`,
	} {
		var out strings.Builder
		if _, err := runReport(&out, args); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("report %s: %v; want %q in:\n%s", args, err, want, &out)
		}
	}
}

func TestReportSaysWhyItIsEmpty(t *testing.T) {
	inReportFolder(t)
	for args, want := range map[string]string{
		"empty.json":                      "the profile has no samples",
		"empty.json --modules":            "no processes",
		"--process cc --time blocked":     "no blocked time",
		"--from 1h --format folded":       "the recording lasts 21.0 ms",
		"--thread worker --function peek": "no samples match",
	} {
		var out strings.Builder
		if stderr, err := runReport(&out, args); err != nil || out.Len() > 0 || !strings.Contains(stderr, want) {
			t.Errorf("report %s: %v, stdout %q, stderr %q; want only %q", args, err, &out, stderr, want)
		}
	}
}

func TestReportBadInput(t *testing.T) {
	inReportFolder(t)
	check := func(args, want string, wantUsage bool) {
		t.Helper()
		_, err := runReport(io.Discard, args)
		if _, usage := errors.AsType[usageError](err); err == nil || usage != wantUsage || !strings.Contains(err.Error(), want) {
			t.Errorf("report %s: %#v; want %q, as a usage error: %t", args, err, want, wantUsage)
		}
	}
	for args, want := range map[string]string{
		"--format flame":            "top, tree, inverted, folded, json",
		"--time user":               "cpu, blocked, wall",
		"--from -1s":                "negative",
		"--from 2s --to 1s":         "later than",
		"--to 0":                    "later than",
		"--limit -1":                "--limit",
		"--min-percent NaN":         "between 0 and 100",
		"--function=":               "empty",
		"--per-thread":              "needs --format folded",
		"--lines f --format tree":   "not tree",
		"--format folded --limit 3": "do not apply",
		"--modules --lines f":       "does not apply",
	} {
		check("absent.json "+args, want, true)
	}
	for args, want := range map[string]string{
		"absent.json":                   "absent.json",
		"--process ld":                  "choose from: make (10), cc (20)",
		"--process make --thread 21":    "no thread has the ID or name",
		"--function prase":              "close to it: parse",
		"--lines peek --no-inlines":     "always inlined",
		"empty.json --process anything": "none to choose from",
	} {
		check(args, want, false)
	}
	t.Chdir(t.TempDir())
	check("", "skink record", false)
}

func TestReportEndsQuietlyOnAClosedPipe(t *testing.T) {
	if runtime.GOOS == "windows" {
		testenv.Skip(t, testenv.NotLinux)
	}
	inReportFolder(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	for _, name := range reportFormats {
		if stderr, err := runReport(w, "--format "+name); err != nil || stderr != "" {
			t.Errorf("%s: %v, stderr %q", name, err, stderr)
		}
	}
	w.Close()
	for _, name := range reportFormats {
		if _, err := runReport(w, "--format "+name); !errors.Is(err, os.ErrClosed) {
			t.Errorf("%s hides another failure to write: %v", name, err)
		}
	}
}
