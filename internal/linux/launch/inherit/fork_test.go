//go:build linux

package inherit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/test/testenv"
)

// Each is a script that runs its arguments. The real-time signals are left out for qemu-user, which renumbers them.
var starts = map[string]string{
	"as it is":              `exec "$@" 9>&1`,
	"closed descriptors":    `exec "$@" 9>&1 <&- >&- 2>&-`,
	"one closed descriptor": `exec "$@" 9>&1 >&-`,
	"a real /dev/null":      `exec "$@" 9>&1 0<>/dev/null 1<>/dev/null 2<>/dev/null 5</dev/null`,
	"few files":             `ulimit -Sn 100; exec "$@" 9>&1`,
	"ignored signals":       `exec env --ignore-signal=HUP,INT,QUIT,TRAP,ABRT,USR1,PIPE,ALRM,TERM,CHLD,TTOU,URG,PROF,SYS "$@" 9>&1`,
	"blocked signals":       `exec env --block-signal=HUP,INT,QUIT,TRAP,ABRT,USR1,PIPE,ALRM,TERM,CHLD,TTOU,URG,PROF,SYS "$@" 9>&1`,
}

func TestProgramStartsAsItWouldDirectly(t *testing.T) {
	testenv.Slow(t)
	show := testenv.Compile(t, "show", "gcc", "testdata/show.c")
	for _, build := range []struct{ name, cgo, mode, arch, emulator string }{
		{"as it ships", "0", "exe", runtime.GOARCH, ""},
		{"position independent", "0", "pie", runtime.GOARCH, ""},
		{"cgo", "1", "exe", runtime.GOARCH, ""},
		{"arm64", "0", "exe", "arm64", "qemu-aarch64"},
		{"arm", "0", "exe", "arm", "qemu-arm"},
	} {
		t.Run(build.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "relay")
			relay := []string{path}
			if build.emulator != "" {
				relay = []string{testenv.Tool(t, build.emulator), path}
			}
			compile := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-buildmode="+build.mode, "-o", path, "./testdata/relay")
			compile.Env = append(os.Environ(), "CGO_ENABLED="+build.cgo, "GOARCH="+build.arch)
			if out, err := compile.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			for name, script := range starts {
				run := func(before ...string) string {
					return testenv.Output(t, "sh", slices.Concat([]string{"-c", script, "sh"}, before, []string{show})...)
				}
				if got, want := run(slices.Concat(relay, relay)...), run(); got != want {
					t.Errorf("%s: through two relays it starts with\n%s\nand directly with\n%s", name, got, want)
				}
			}
		})
	}
}

func TestFailedExecReturnsItsErrno(t *testing.T) {
	for path, want := range map[string]syscall.Errno{"/no/such/file": syscall.ENOENT, "/": syscall.EACCES, "a\x00b": syscall.EINVAL} {
		if _, err := ForkExec(path, []string{path}, nil); !errors.Is(err, want) {
			t.Errorf("ForkExec(%q): %v, want %v", path, err, want)
		}
	}
}

func TestKeptDescriptorHasItsOwnNumber(t *testing.T) {
	fd, err := unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(fd) }()
	for want, keep := range [][]int{{fd}, nil} {
		pid, err := ForkExec("/bin/sh", []string{"sh", "-c", "test -e /proc/self/fd/" + strconv.Itoa(fd)}, nil, keep...)
		if err != nil {
			t.Fatal(err)
		}
		var status unix.WaitStatus
		if _, err := unix.Wait4(pid, &status, 0, nil); err != nil || status.ExitStatus() != want {
			t.Errorf("keeping %v: status %d, %v; want %d", keep, status.ExitStatus(), err, want)
		}
	}
}
