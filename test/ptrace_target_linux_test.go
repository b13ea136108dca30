package test

import (
	"bufio"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/testenv"
	"github.com/skink-profiler/skink/test/harness"
)

// newTraced prepares a recording by an ordinary user with the ptrace sampler.
func newTraced(t *testing.T, args ...string) *harness.Command {
	t.Helper()
	return harness.NewRecord(t, append([]string{"--sampler", "ptrace"}, args...)...).Unprivileged()
}

func TestPtraceLeavesTheTargetAlone(t *testing.T) {
	builds := map[string]string{"native": "gcc"}
	if runtime.GOARCH == "amd64" {
		builds["i386"] = "i686-linux-gnu-gcc"
	}
	for build, compiler := range builds {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			program := testenv.Compile(t, "undisturbed", compiler, append([]string{harness.Source("undisturbed.c"), "-static"}, harness.CFlags...)...)
			for _, check := range []string{"timeouts", "races", "signals", "pipe_write", "job_control", "vforks"} {
				t.Run(check, func(t *testing.T) {
					t.Parallel()
					t.Log(newTraced(t, program, check).Recording(0).Stdout)
				})
			}
		})
	}
}

func TestPtraceCommandStartsAndEndsAsUsual(t *testing.T) {
	t.Parallel()
	newTraced(t, "sh", "-c", "exit 7").Recording(7)
	newTraced(t, "sh", "-c", "kill -TRAP $$").Recording(133)
	script := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "script"), []byte("#!/no/such/shell\n"))
	newTraced(t, script).Exits(1, "/no/such/shell")
}

func TestPtraceExplainsWhatItHinders(t *testing.T) {
	t.Parallel()
	newTraced(t, testenv.Tool(t, "gdb"), "-nx", "-batch", "-ex", "run", "true").Exits(1, "only one tracer")
	program := harness.Program(t, "work")
	if err := os.Chmod(program, 0o755|os.ModeSetuid); err != nil {
		t.Fatal(err)
	}
	newTraced(t, program, "10").Exits(0, "without its privileges")
}

func TestPtraceAttachAndDetach(t *testing.T) {
	t.Parallel()
	target := harness.NewProgram(t, harness.Program(t, "undisturbed"), "churn").Unprivileged()
	stdin, err := target.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	target.Launch()
	for range 3 {
		r := newTraced(t, "-d", "300ms", "-p", strconv.Itoa(target.Process.Pid)).Recording(0)
		if p := r.Profile(); len(p.Processes) < 2 || r.Stacks("--time", "wall").With("main;churn").Total() == 0 {
			t.Errorf("want the target and its children, got %d processes and\n%s", len(p.Processes), r.Stacks("--time", "wall"))
		}
	}
	_ = stdin.Close()
	target.Exits(0)
}

func TestPtraceSaysWhyItCannotAttach(t *testing.T) {
	t.Parallel()
	first := newTraced(t, "sh", "-c", "echo $$; read line")
	stdin, err := first.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	newTraced(t, "-p", first.LaunchUntil("")).Exits(1, "already traced")
	_ = stdin.Close()
	first.Finish()
	if os.Geteuid() == 0 {
		other := harness.NewProgram(t, "sleep", "60")
		other.Launch()
		newTraced(t, "-p", strconv.Itoa(other.Process.Pid)).Exits(1, "another user", "CAP_SYS_PTRACE")
		_ = other.Process.Kill()
		other.Finish()
	}
}

func TestPtraceKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	program := harness.Program(t, "undisturbed")
	random := rand.New(rand.NewPCG(1, 2))
	const kills = 200
	started := 0
	for i := range kills {
		delay := time.Duration(random.Int64N(int64(60 * time.Millisecond)))
		// The output ends only once every process has, and one that crashed does not say that it is unharmed.
		switch output := killAfter(t, delay, i%2 == 0, program); output {
		case "started\nunharmed\n":
			started++
		case "":
		default:
			t.Fatalf("skink was killed after %v, and the target said %q", delay, output)
		}
	}
	t.Logf("the target had started at %d of %d kills", started, kills)
	if started < kills/2 {
		t.Error("that is too few to prove anything")
	}
}

// killAfter kills skink some time after its own start or the target's, and returns all that the target wrote.
func killAfter(t *testing.T, delay time.Duration, fromTarget bool, program string) string {
	t.Helper()
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		return r, w
	}
	targetInput, input := pipe()
	output, targetOutput := pipe()
	defer output.Close()
	c := newTraced(t, "-r", "5000", program, "churn")
	c.Stdin, c.Stdout, c.Stderr = targetInput, targetOutput, targetOutput
	c.Launch()
	targetInput.Close()
	targetOutput.Close()
	_ = output.SetDeadline(time.Now().Add(30 * time.Second))
	var said strings.Builder
	if fromTarget {
		_, _ = io.CopyN(&said, output, 1)
	}
	time.Sleep(delay)
	_ = c.Process.Kill()
	c.Finish()
	input.Close()
	if _, err := io.Copy(&said, output); err != nil {
		t.Fatalf("the target was left stopped, having said %q: %v", &said, err)
	}
	return said.String()
}

func TestPtraceCtrlZ(t *testing.T) {
	t.Parallel()
	// The command handles the signal before it stops, as an editor does.
	const command = `trap 'echo tidied; trap - TSTP; kill -TSTP $$; echo continued; exit 5' TSTP; echo ready; while :; do :; done`
	shell := harness.NewProgram(t, "bash", "-mc",
		`"$0" record -s --sampler ptrace sh -c "$1"; echo suspended; fg >/dev/null; echo status $?`, harness.Skink(), command)
	terminal := shell.LaunchOnTerminal()
	lines := bufio.NewScanner(terminal)
	harness.AwaitLine(t, lines, "ready")
	_, _ = terminal.WriteString("\x1a")
	for _, text := range []string{"tidied", "suspended", "continued", "status 5"} {
		harness.AwaitLine(t, lines, text)
	}
	shell.Exits(0)
}
