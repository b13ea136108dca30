package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func runExport(args string) error {
	cmd := newExportCommand()
	cmd.SetArgs(strings.Fields(args))
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	return cmd.Execute()
}

func TestExportsOpenAgain(t *testing.T) {
	inReportFolder(t)
	for _, format := range []string{"pprof", "Folded"} {
		var got strings.Builder
		err := runExport("-o out --process cc --to 5ms --format " + format)
		if err == nil {
			_, err = runReport(&got, "--format folded out")
		}
		if want := "main;emit 3\nmain;parse;peek 2\nrun;emit 5\n"; err != nil || got.String() != want {
			t.Errorf("%s: got %q, %v; want %q", format, got.String(), err, want)
		}
	}
}

func TestExportRefuses(t *testing.T) {
	inReportFolder(t)
	for args, want := range map[string]string{
		"profile.json.gz":                             "--format is needed",
		"--format png":                                "choose from",
		"--format svg -o ./profile.json.gz":           "replace the profile",
		"--format pprof empty.json":                   "no samples",
		"--format svg --time blocked --thread worker": "no blocked time",
	} {
		if err := runExport(args); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
