package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// padded builds work.c into a file that is too large for skink to read whole when it is mapped.
func padded(t *testing.T, flags ...string) string {
	pad := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "pad.c"), []byte("const char pad[40 << 20] = {1};"))
	return harness.Program(t, "work", append(flags, pad)...)
}

// unshareMounts returns the start of a command that may mount, whoever runs it.
func unshareMounts(t *testing.T, asRoot bool) []string {
	command := []string{testenv.Tool(t, "unshare"), "--mount"}
	if !asRoot {
		command = append(command, "--map-root-user")
	}
	if out, err := exec.Command(command[0], append(command[1:], "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, "this needs mount namespaces: %s", out)
	}
	return command
}

func TestUnmountingSucceeds(t *testing.T) {
	t.Parallel()
	type use struct{ program, script, stack string }
	// Each script has a new file system at m.
	uses := map[string]use{
		"a large program":   {padded(t), `cp "$0" m; m/work 300`, "_start;*;*;main;work"},
		"a debug file":      {splitDebug(t, harness.Program(t, "work")), `cp "$0" "$0.dbg" m; m/work 300`, "_start;*;*;main;work"},
		"a root folder":     {harness.Program(t, "work", "-static"), `mkdir m/bin; cp "$0" m/bin; chroot m /bin/work 300`, "main;work"},
		"a root in a mount": {padded(t, "-static"), `mkdir m/root; cp "$0" m/root; chroot m/root /work 300`, "main;work"},
		"a bind mount":      {padded(t), `umount m; mount --bind "${0%/*}" m; m/work 300`, "_start;*;*;main;work"},
	}
	if runtime.GOARCH == "amd64" {
		jit := harness.Program(t, "jit", "-static")
		uses["a jitdump and a working folder"] = use{jit, `(cd m; exec "$0" dump)`, "main;run_beta;beta;work"}
		uses["a perf map"] = use{jit, `mkdir m/tmp; cp "$0" m; chroot m /jit map`, "main;run_beta;beta;work"}
	}
	for name, u := range uses {
		script := []string{"sh", "-ec", `PATH=$PATH:/usr/sbin; mkdir m; mount -t tmpfs none m; ` + u.script + `; umount m`, u.program}
		check := func(t *testing.T, unprivileged bool, command ...[]string) {
			line := slices.Concat(command...)
			c := harness.NewProgram(t, line[0], line[1:]...)
			if unprivileged {
				c.Unprivileged()
			}
			if stacks := c.Recording(0).Stacks(); stacks.With(u.stack).Total() == 0 {
				t.Errorf("no stack has %s:\n%s", u.stack, stacks)
			}
		}
		t.Run(name, func(t *testing.T) {
			record, unshare := []string{harness.Skink(), "record", "-s"}, unshareMounts(t, os.Geteuid() == 0)
			withEachSampler(t, func(t *testing.T, sampler string) { check(t, false, unshare, record, []string{sampler}, script) })
			t.Run("in the command's namespace", func(t *testing.T) { check(t, false, record, unshare, script) })
			t.Run("in a user namespace", func(t *testing.T) { check(t, true, record, unshareMounts(t, false), script) })
		})
	}
}

// A file system lives on after umount, with its device, while anything holds a file or a namespace of it.
func TestFileSystemEndsWhileTheRecordingGoesOn(t *testing.T) {
	t.Parallel()
	program := padded(t, "-static")
	for name, script := range map[string]string{
		"unmounted":           `m/work 300; umount m`,
		"left in a namespace": `m/work 300`,
		"the root of one":     `mkdir m/old; pivot_root m m/old; exec /work 300`,
	} {
		t.Run(name, func(t *testing.T) {
			inner := slices.Concat(unshareMounts(t, os.Geteuid() == 0), []string{"sh", "-ec",
				`PATH=$PATH:/usr/sbin; mkdir m; mount -t tmpfs none m; cp "$0" m; echo "ready /proc/$$/cwd/m"; read line; ` + script, program})
			c := harness.NewRecord(t, append([]string{"sh", "-ec", `"$@"; read line`, "sh"}, inner...)...)
			input, _ := c.StdinPipe()
			watch, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
			if err != nil {
				t.Fatal(err)
			}
			events := os.NewFile(uintptr(watch), "inotify")
			defer events.Close()
			if _, err := unix.InotifyAddWatch(watch, strings.TrimPrefix(c.LaunchUntil("ready"), "ready "), unix.IN_UNMOUNT); err != nil {
				t.Fatal(err)
			}
			_, _ = input.Write([]byte("\n"))
			_ = events.SetReadDeadline(time.Now().Add(time.Minute))
			if _, err := events.Read(make([]byte, 4096)); err != nil {
				t.Errorf("the file system is still there: %v", err)
			}
			_, _ = input.Write([]byte("\n"))
			c.Recording(0).Stacks().WantTime("main;work", 300)
		})
	}
}
