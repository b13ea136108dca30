package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// inNamespaces returns a command that runs a script in mount and PID namespaces of its own,
// where $0 is an empty tmpfs that nobody else sees.
func inNamespaces(t *testing.T, script string, args ...string) []string {
	t.Helper()
	unshare := []string{testenv.Tool(t, "unshare"), "--mount", "--pid", "--fork", "--mount-proc"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	if out, err := exec.Command(unshare[0], append(unshare[1:], "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, "namespaces are not allowed here: %s", out)
	}
	return append(append(unshare, "sh", "-ec", `mount -t tmpfs none "$0"; cd "$0"; `+script, testenv.TempDir(t)), args...)
}

// splitDebug strips a program, and leaves its symbols in PROGRAM.dbg.
func splitDebug(t *testing.T, program string) string {
	testenv.Output(t, "objcopy", "--only-keep-debug", program, program+".dbg")
	testenv.Output(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+program+".dbg", program)
	return program
}

func TestShortProgramInItsOwnNamespacesIsNamed(t *testing.T) {
	for _, buildID := range []string{"sha1", "none"} {
		t.Run("build ID "+buildID, func(t *testing.T) {
			program := splitDebug(t, harness.Program(t, "work", "-Wl,--build-id="+buildID))
			// The link is absolute, and leads nowhere outside the namespace.
			command := inNamespaces(t, `cp "$1" work; cp "$1.dbg" real; ln -s "$0/real" work.dbg; ./work 20`, program)
			if stacks := harness.Record(t, command...).Stacks(); stacks.With("_start;__libc_start_main*;__libc_start_call_main;main;work").Total() < 10 {
				t.Errorf("the program is not named:\n%s", stacks)
			}
		})
	}
}

func TestAttachToAContainerThatThenEnds(t *testing.T) {
	command := inNamespaces(t, `cp "$1" "$1.dbg" .; exec ./server steps`, splitDebug(t, harness.Program(t, "server")))
	withEachSampler(t, func(t *testing.T, sampler string) {
		server := startServer(t, harness.NewProgram(t, command[0], command[1:]...))
		skink := attach(t, sampler, "-p", server.pid)
		server.step()
		_ = server.input.Close()
		skink.recording().Stacks().WantTime("main;steps;step_1", 200)
	})
}

func TestLinksInARootStayInsideIt(t *testing.T) {
	program := splitDebug(t, harness.Program(t, "work", "-static"))
	// One place holds a FIFO, and the other a link to where the right file is outside the root.
	script := `cp "$1" work; mkfifo work.dbg; mkdir .debug; ln -s "$1.dbg" .debug/work.dbg; PATH=$PATH:/usr/sbin chroot . /work 100`
	stacks := harness.Record(t, inNamespaces(t, script, program)...).Stacks()
	stacks.With("main;work").WantNone("named from a file outside the root")
	if stacks.With("work*").Total() < 50 {
		t.Errorf("the program's time is missing:\n%s", stacks)
	}
}

func TestFullDiskKeepsTheRecording(t *testing.T) {
	script := `mount -o remount,size=4k "$0"; head -c 4096 /dev/zero >filler; "$1" record -s "$2" 100`
	command := inNamespaces(t, script, harness.Skink(), harness.Program(t, "work"))
	c := harness.NewProgram(t, command[0], command[1:]...)
	said := c.Exits(1, "no space left", "free some space").Stderr
	found := regexp.MustCompile(`The profile is in (\S+) instead`).FindStringSubmatch(said)
	if found == nil || !strings.HasPrefix(found[1], c.Dir+string(filepath.Separator)) {
		t.Fatalf("it was not saved under TMPDIR:\n%s", said)
	}
	harness.Open(t, found[1]).Stacks().WantTime("main;work", 100)
}
