package test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestRecordEndsWithASummary(t *testing.T) {
	t.Parallel()
	result := harness.NewRecord(t, harness.Program(t, "work"), "100").Exits(0, "spin", "profile.json.gz", "%")
	if result.Stdout != "" || strings.ContainsAny(result.Stderr, "\x1b\r") {
		t.Errorf("want nothing on stdout and plain text on stderr, got %q and %q", result.Stdout, result.Stderr)
	}
}

func TestRecordExitsWithTheCommandsStatus(t *testing.T) {
	for _, status := range []int{0, 1, 2, 42, 127} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			harness.NewRecord(t, "sh", "-c", fmt.Sprint("exit ", status)).Recording(status)
		})
	}
}

func TestCommandCannotTellThatItIsRecorded(t *testing.T) {
	t.Parallel()
	const script = `cat; printf '[%s]' "$@"; env | grep -v -e ^PWD= -e ^HOME= -e ^TMPDIR= | sort; ulimit -a; ls /proc/self/fd
		grep -E '^Sig(Blk|Ign)' /proc/self/status; echo complaint >&2`
	args := []string{"-c", script, "sh", "-o", "", "two words", "--"}
	alone, recorded := harness.NewProgram(t, "sh", args...), harness.NewRecord(t, append([]string{"--no-runtime-flags", "sh"}, args...)...)
	alone.Stdin, recorded.Stdin = strings.NewReader("input\n"), strings.NewReader("input\n")

	if got, want := recorded.Exits(0, "complaint\n").Stdout, alone.Exits(0).Stdout; got != want {
		t.Errorf("when recorded the command printed:\n%s\nand alone:\n%s", got, want)
	}
}

func TestProfileHoldsNoEnvironment(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	record := harness.NewRecord(t, harness.Program(t, "work"), "50")
	record.Env = append(record.Env, "PASSPHRASE="+secret)
	if text := testenv.Output(t, "gzip", "-dc", record.Recording(0).Path); strings.Contains(text, secret) {
		t.Error("the profile holds the value of an environment variable")
	}
}

func TestCommandKeepsItsTerminal(t *testing.T) {
	t.Parallel()
	record := harness.NewRecord(t, "sh", "-c", `[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && read word </dev/tty && echo "got $word"`)
	terminal := record.LaunchOnTerminal()
	fmt.Fprintln(terminal, "skink")
	harness.AwaitLine(t, bufio.NewScanner(terminal), "got skink")
	go func() { _, _ = io.Copy(io.Discard, terminal) }()
	record.Recording(0)
}

// The terminal signals skink and the command alike, so passing the signal on would double it.
func TestControlCReachesTheCommandOnce(t *testing.T) {
	record := harness.NewRecord(t, harness.Program(t, "interrupted"), "catch")
	terminal := record.LaunchOnTerminal()
	screen := bufio.NewScanner(terminal)
	harness.AwaitLine(t, screen, "ready")
	fmt.Fprint(terminal, "\x03")
	if line := harness.AwaitLine(t, screen, "SIGTERM"); !strings.Contains(line, "SIGINT 1, SIGTERM 0") {
		t.Errorf("the command counted %q, want one SIGINT", line)
	}
	go func() { _, _ = io.Copy(io.Discard, terminal) }()
	record.Recording(0).Stacks().WantTime("main;after_signal", 100)
}

func TestSignalsReachTheCommandAndTheProfileIsWritten(t *testing.T) {
	for signal, counts := range map[syscall.Signal]string{
		syscall.SIGINT:  "SIGINT 1, SIGTERM 0",
		syscall.SIGTERM: "SIGINT 0, SIGTERM 1",
	} {
		interrupt := func(t *testing.T, status int, args ...string) *harness.Recording {
			t.Parallel()
			record := harness.NewRecord(t, append([]string{harness.Program(t, "interrupted")}, args...)...)
			record.LaunchUntil("ready")
			if err := record.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			r := record.Recording(status)
			r.Stacks().WantTime("main;before_signal", 100)
			return r
		}
		t.Run(signal.String()+"/fatal", func(t *testing.T) { interrupt(t, 128+int(signal)) })
		t.Run(signal.String()+"/caught", func(t *testing.T) {
			r := interrupt(t, 0, "catch")
			if !strings.Contains(r.Stdout, counts) {
				t.Errorf("the command printed %q, want %q", r.Stdout, counts)
			}
			r.Stacks().WantTime("main;after_signal", 100)
		})
	}
}

func TestCrashedCommandIsRecorded(t *testing.T) {
	r := harness.NewRecord(t, harness.Program(t, "work"), "150", "crash").Recording(128 + int(syscall.SIGSEGV))
	r.Stacks().WantTime("main;work", 150)
}

func TestRecordLeavesOnlyTheProfile(t *testing.T) {
	t.Parallel()
	record := harness.NewRecord(t, "true")
	harness.WriteFile(t, filepath.Join(record.Dir, "profile.json.gz"), []byte("an earlier profile"))
	record.Recording(0)
	wantFiles(t, record.Dir, "profile.json.gz")
}

// wantFiles checks what is in a folder, apart from skink's cache.
func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		if entry.Name() != ".cache" {
			names = append(names, entry.Name())
		}
	}
	if fmt.Sprint(names) != fmt.Sprint(want) {
		t.Errorf("the folder holds %q, want %q", names, want)
	}
}
