package harness

import (
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/format/firefox/validate"
	"github.com/skink-profiler/skink/internal/profile"
)

// Recording is a profile that skink wrote and the strict validator accepted.
type Recording struct {
	Result
	Path string
	t    testing.TB
}

// NewRecord prepares `skink record -s` with args: flags, then the command.
func NewRecord(t testing.TB, args ...string) *Command {
	t.Helper()
	return New(t, append([]string{"record", "-s"}, args...)...)
}

// Record records a command that must succeed.
func Record(t testing.TB, args ...string) *Recording {
	t.Helper()
	return NewRecord(t, args...).Recording(0)
}

// Recording waits for a command that must end with status, and returns the profile that it wrote
// under the default name.
func (c *Command) Recording(status int) *Recording {
	c.t.Helper()
	result := c.Exits(status)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("skink said:\n%s", result.Stderr)
		}
	})
	r := Open(c.t, filepath.Join(c.Dir, "profile.json.gz"))
	r.Result = result
	return r
}

// Open validates a profile.
func Open(t testing.TB, path string) *Recording {
	t.Helper()
	if err := validate.File(path); err != nil {
		t.Fatalf("the profile is not valid: %v", err)
	}
	return &Recording{Path: path, t: t}
}

// Report returns what `skink report` prints with flags.
func (r *Recording) Report(flags ...string) string {
	r.t.Helper()
	return Output(r.t, append([]string{"report", r.Path}, flags...)...)
}

// Stacks returns the folded report with flags.
func (r *Recording) Stacks(flags ...string) Stacks {
	r.t.Helper()
	return ParseFolded(r.t, r.Report(append([]string{"--format", "folded"}, flags...)...))
}

// Profile reads the file, for what no report shows.
func (r *Recording) Profile() *profile.Profile {
	r.t.Helper()
	p, err := format.Load(r.Path)
	if err != nil {
		r.t.Fatal(err)
	}
	return p
}
