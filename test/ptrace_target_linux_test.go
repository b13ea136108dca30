package test

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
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
			for _, check := range []string{"timeouts", "races", "signals", "pipe_write", "job_control", "vforks", "bystander"} {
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

// sameAsPlain runs a command with and without the ptrace sampler, as an ordinary user.
func sameAsPlain(t *testing.T, command ...string) (traced *harness.Recording) {
	t.Helper()
	plain := harness.NewProgram(t, command[0], command[1:]...).Unprivileged().Finish()
	traced = newTraced(t, append([]string{"-r", "4000"}, command...)...).Recording(plain.Status)
	if traced.Stdout != plain.Stdout {
		t.Errorf("the command says\n%s\nand without skink\n%s", traced.Stdout, plain.Stdout)
	}
	return traced
}

func TestPtraceRepairsHaveNoCornerThatDiffers(t *testing.T) {
	t.Parallel()
	corners := harness.Program(t, "corners", "-w")
	for name, want := range map[string]string{
		"reset_in_write":         "first: some\nsecond: Connection reset by peer\n",
		"reset_in_read":          "first: some\nsecond: Connection reset by peer\n",
		"one_timeout_for_all":    "timed out\n",
		"least_read":             "5\n",
		"messages_on_a_stream":   "2: 1048576 1048576\n",
		"many_messages":          "0 failures\n",
		"hidden_timeouts":        "terminal: none\nevents: none\n",
		"exec_in_turn":           "arrived\n",
		"signals_during_a_write": "268435456 bytes, 0 failures\n",
		"orphaned_zombie":        "gone\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if r := sameAsPlain(t, corners, name); r.Stdout != want {
				t.Errorf("the program says %q, want %q", r.Stdout, want)
			}
		})
	}
}

func TestPtraceGoesOnAfterSkinkWasStopped(t *testing.T) {
	t.Parallel()
	const script = `(sleep 0.2; kill -STOP $PPID; sleep 0.4; kill -CONT $PPID) & exec "$0" turns 128 2000`
	newTraced(t, "sh", "-c", script, harness.Program(t, "abyss")).Recording(0).Stacks().WantAtLeast("start_thread;work", 65)
}

func TestPtraceLeavesNoTracerBehind(t *testing.T) {
	t.Parallel()
	// The second thread begins a long wait while the main one is being sampled.
	const source = `#include <pthread.h>
		#include <sys/epoll.h>
		#include <unistd.h>
		void *wait(void *epoll) { usleep(100000); for (;;) epoll_wait((long)epoll, &(struct epoll_event){0}, 1, 3600000); }
		int main(void) { pthread_create(&(pthread_t){0}, 0, wait, (void *)(long)epoll_create1(0)); for (;;) {} }`
	program := testenv.Compile(t, "patient", "gcc", "-pthread", harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "patient.c"), []byte(source)))
	c := newTraced(t, "-d", "500ms", "sh", "-c", `"$0" & sleep 0.7; while grep -q 'TracerPid:.[^0]' /proc/$!/task/*/status; do sleep 0.1; done; kill $!`, program)
	c.Recording(0).Stacks().WantAtLeast("main", 50)
}

func TestPtraceLeavesASetUIDProgramItsPrivilege(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "this needs root")
	}
	t.Parallel()
	starter := harness.Program(t, "privileged")
	for name, tc := range map[string]struct {
		mode   os.FileMode
		script string
	}{
		"as the command":         {0o755, `exec "$1"`},
		"after a fork":           {0o755, `for i in $(seq 200); do "$1"; done`},
		"unreadable":             {0o711, `for i in $(seq 200); do "$1"; done`},
		"long after its process": {0o755, `for i in $(seq 60); do "$0" 5 "$1"; done`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := harness.Program(t, "privileged")
			if err := os.Chmod(program, tc.mode|os.ModeSetuid); err != nil {
				t.Fatal(err)
			}
			if said := sameAsPlain(t, "sh", "-c", tc.script, starter, program).Stdout; !strings.HasPrefix(said, "0\n") {
				t.Errorf("the program is not privileged even in a plain run: %q", said)
			}
		})
	}
}

func TestPtraceLetsOthersTrace(t *testing.T) {
	t.Parallel()
	t.Run("gdb", func(t *testing.T) {
		t.Parallel()
		const script = `"$0" -nx -batch -return-child-result -ex run --args "$1" 100 >/dev/null; echo $?`
		if r := sameAsPlain(t, "sh", "-c", script, testenv.Tool(t, "gdb"), harness.Program(t, "work")); r.Stdout != "0\n" {
			t.Errorf("gdb fails even in a plain run: %s", r.Stdout)
		}
	})
	for name, flags := range map[string][]string{"shared": {"-fsanitize=address"}, "static": {"-fsanitize=address", "-static-libasan"}, "alone": {"-fsanitize=leak"}} {
		t.Run("LeakSanitizer "+name, func(t *testing.T) {
			t.Parallel()
			program := harness.Program(t, "work", flags...)
			r := sameAsPlain(t, "sh", "-c", `for i in $(seq 20); do "$0" 20; echo $?; done`, program)
			if r.Stdout != strings.Repeat("0\n", 20) || !strings.Contains(r.Stderr, "detect_leaks=0") {
				t.Errorf("want no failure, and a note that says how to get stacks: %s", r.Stdout)
			}
			newTraced(t, "env", "LSAN_OPTIONS=detect_leaks=0", program, "300").Recording(0).Stacks().WantAtLeast("main;work", 50)
		})
	}
}

// A process that waits is never traced, so nothing that it does meanwhile goes through skink.
func TestPtraceIsNoTracerBetweenStops(t *testing.T) {
	t.Parallel()
	sameAsPlain(t, "sh", "-c", `sleep 5 & sleep 0.2; for i in $(seq 50); do grep TracerPid /proc/$!/status; done; kill $!`)
}

func TestPtraceFollowsADaemon(t *testing.T) {
	t.Parallel()
	const script = `(setsid sh -c '"$0" 200 &' "$0" &) | cat`
	newTraced(t, "sh", "-c", script, harness.Program(t, "work")).Recording(0).Stacks().WantTime("main;work", 200)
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
	debugger := harness.NewProgram(t, testenv.Tool(t, "gdb"), "-nx", "-batch", "-ex", "run", "--args", "sh", "-c", "echo pid $$; read line").Unprivileged()
	stdin, err := debugger.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	newTraced(t, "-p", strings.TrimPrefix(debugger.LaunchUntil("pid "), "pid ")).Exits(1, "already traced")
	_ = stdin.Close()
	debugger.Finish()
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
