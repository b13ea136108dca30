package harness

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/testenv"
)

// patience is how long a command may run before it counts as hung.
const patience = 3 * time.Minute

// Command is a run of skink that a test may still adjust.
type Command struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

// Result is what a finished Command left.
type Result struct {
	Stdout, Stderr string
	Status         int // -1 if a signal ended it
}

// New prepares skink with args, in a scratch folder that is also its home and holds its caches.
func New(t testing.TB, args ...string) *Command {
	t.Helper()
	return NewProgram(t, Skink(), args...)
}

// NewProgram is New for a program that runs skink in its turn, such as a shell.
func NewProgram(t testing.TB, program string, args ...string) *Command {
	t.Helper()
	c := &Command{t: t}
	dir := testenv.TempDir(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	c.Cmd = exec.CommandContext(ctx, program, args...)
	c.Dir = dir
	c.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "LANG=C.UTF-8"}
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	c.WaitDelay = 10 * time.Second
	c.endAsGroup()
	return c
}

// Launch starts the command in the background. Finish waits for it.
func (c *Command) Launch() {
	c.t.Helper()
	if err := c.Start(); err != nil {
		c.t.Fatal(err)
	}
}

// LaunchUntil starts the command and returns the first line of its stdout that contains text.
func (c *Command) LaunchUntil(text string) string {
	c.t.Helper()
	lines, sink := io.Pipe()
	c.Stdout = io.MultiWriter(&c.stdout, sink)
	c.Launch()
	timer := time.AfterFunc(patience/3, func() { _ = sink.Close() })
	defer timer.Stop()
	c.t.Cleanup(func() { _ = sink.Close() })
	defer func() { go func() { _, _ = io.Copy(io.Discard, lines) }() }()
	return AwaitLine(c.t, bufio.NewScanner(lines), text)
}

// AwaitLine reads up to the first line that contains text, and returns it.
func AwaitLine(t testing.TB, lines *bufio.Scanner, text string) string {
	t.Helper()
	var seen []string
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return lines.Text()
		}
		seen = append(seen, lines.Text())
	}
	t.Fatalf("no line with %q in:\n%s", text, strings.Join(seen, "\n"))
	return ""
}

// Finish starts the command if need be, and waits for it. The test fails if skink crashed or reported a race.
func (c *Command) Finish() Result {
	c.t.Helper()
	if c.Process == nil {
		c.Launch()
	}
	err := c.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		c.t.Fatalf("%q: %v\n%s", c.Args, err, &c.stderr)
	}
	result := Result{c.stdout.String(), c.stderr.String(), c.ProcessState.ExitCode()}
	if strings.Contains(result.Stderr, "\ngoroutine ") || strings.Contains(result.Stderr, "WARNING: DATA RACE") {
		c.t.Fatalf("%q crashed:\n%s", c.Args, result.Stderr)
	}
	return result
}

// Exits is Finish for a command that must end with status, having said each of mentions on stderr.
func (c *Command) Exits(status int, mentions ...string) Result {
	c.t.Helper()
	result := c.Finish()
	if result.Status != status {
		c.t.Fatalf("%q: %v, want exit status %d\n%s", c.Args, c.ProcessState, status, result.Stderr)
	}
	for _, text := range mentions {
		if !strings.Contains(result.Stderr, text) {
			c.t.Errorf("%q does not mention %q:\n%s", c.Args, text, result.Stderr)
		}
	}
	return result
}

// Output runs skink, which must succeed, and returns its stdout.
func Output(t testing.TB, args ...string) string {
	t.Helper()
	return New(t, args...).Exits(0).Stdout
}
