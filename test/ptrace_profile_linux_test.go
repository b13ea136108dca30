package test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/harness"
)

// newTraced prepares a recording by an ordinary user with the ptrace sampler.
func newTraced(t *testing.T, args ...string) *harness.Command {
	t.Helper()
	return harness.NewRecord(t, append([]string{"--sampler", "ptrace"}, args...)...).Unprivileged()
}

// wantAsPrinted checks a time against what programs/accounts.c printed under name, within 5%.
func wantAsPrinted(t *testing.T, r *harness.Recording, name string, got int) {
	t.Helper()
	var want float64
	_, line, _ := strings.Cut(r.Stdout, name+" ")
	if _, err := fmt.Sscan(line, &want); err != nil {
		t.Fatalf("no %s in %q", name, r.Stdout)
	}
	t.Logf("%s: %d ms in the profile, %g ms by the program", name, got, want)
	if math.Abs(float64(got)-want) > want/20 {
		t.Errorf("%s is more than 5%% off\n%s", name, r.Stacks("--time", "wall"))
	}
}

func TestPtraceIsChosenWherePerfIsDenied(t *testing.T) {
	t.Parallel()
	r := harness.NewProgram(t, harness.Program(t, "noperf"), harness.Skink(), "record", "-s", harness.Program(t, "split")).
		Unprivileged().Recording(0)
	stacks := r.Stacks()
	for pattern, want := range map[string]float64{"main;large;spin": 50, "main;host;inlined;spin": 30, "main;host;inlined;small;spin": 20} {
		got := stacks.Share(pattern)
		t.Logf("%s: %.1f%%", pattern, got)
		if math.Abs(got-want) > 3 {
			t.Errorf("%s should have %g%%\n%s", pattern, want, stacks)
		}
	}
	stacks.With("main").WantAtLeast("_start", 99)
	if !strings.Contains(r.Stderr, "ptrace") {
		t.Error("the summary does not name the sampler")
	}
}

func TestPtraceWaits(t *testing.T) {
	for _, idle := range []string{"0", "1000"} {
		t.Run(idle+" idle threads", func(t *testing.T) {
			t.Parallel()
			r := newTraced(t, harness.Program(t, "accounts"), "waits", idle).Recording(0)
			// The program's clock also counts the wait for a CPU after each.
			wall, blocked := r.Stacks("--time", "wall"), r.Stacks("--time", "blocked")
			for _, wait := range []string{"on_lock", "on_pipe", "on_sleep", "on_epoll", "on_naps"} {
				wantAsPrinted(t, r, wait, wall.With("main;waits;"+wait).Total())
			}
			blocked.WantTime("main;waits;on_epoll", 1200)
		})
	}
}

func TestPtraceKernelTime(t *testing.T) {
	t.Parallel()
	r := newTraced(t, harness.Program(t, "accounts"), "kernel").Recording(0)
	stacks := r.Stacks()
	wantAsPrinted(t, r, "cpu", stacks.Total())
	stacks.WantTime("main;in_kernel", 300)
	stacks.With("in_kernel").WantAtLeast("[kernel]", 60)
	stacks.With("in_user").Without("[kernel]").WantTime("main;in_user", 300)
}

func TestPtraceDeepAndAlternateStacks(t *testing.T) {
	t.Parallel()
	stacks := newTraced(t, harness.Program(t, "accounts"), "stacks").Recording(0).Stacks()
	stacks.With("descend").WantAtLeast("_start", 98)
	stacks.WantTime("main;stacks;left;descend", 320)
	stacks.WantTime("main;stacks;right;descend", 640)
	stacks.With("main;stacks;raiser").WantTime("handler", 150)
}

func TestPtraceFollowsLibraries(t *testing.T) {
	for name, steps := range map[string]string{
		"at the same address":  "load OLD call unload load NEW call",
		"renamed over":         "load OLD call unload rename NEW OLD load OLD call",
		"overwritten":          "load OLD call unload overwrite NEW OLD load OLD call",
		"deleted while loaded": "load NEW call unload load OLD call delete OLD",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			paths := strings.NewReplacer("OLD", plugin(t, "old", 200), "NEW", plugin(t, "new", 1000))
			command := []string{harness.Program(t, "loader")}
			for step := range strings.FieldsSeq(steps) {
				command = append(command, paths.Replace(step))
			}
			stacks := newTraced(t, command...).Recording(0).Stacks()
			stacks.WantTime("main;call;entry;old", 150)
			stacks.WantTime("main;call;entry;new", 150)
		})
	}
}

func TestPtraceThreadsOutliveMain(t *testing.T) {
	t.Parallel()
	r := newTraced(t, harness.Program(t, "threads"), "exit").Recording(0)
	r.Stacks().WantTime("start_thread;first", 200)
	r.Stacks("--thread", "café crew").WantTime("start_thread;second", 100)
	r.Stacks().Without(profile.IncompleteStack).WantTime("*", 400)
}

func TestPtraceExecFromAThread(t *testing.T) {
	t.Parallel()
	stacks := newTraced(t, harness.Program(t, "undisturbed"), "thread_exec").Recording(0).Stacks()
	stacks.WantTime("start_thread;before_exec", 100)
	stacks.WantTime("main;after_exec", 100)
}

func TestPtraceManyThreads(t *testing.T) {
	r := newTraced(t, harness.Program(t, "accounts"), "crowd", "2000").Recording(0)
	if got := len(processesNamed(r.Profile(), "accounts")[0].Threads); got != 2001 {
		t.Errorf("%d threads are in the profile, want 2001", got)
	}
	wantAsPrinted(t, r, "cpu", r.Stacks().Total())
}

func TestPtraceManyProcesses(t *testing.T) {
	t.Parallel()
	r := newTraced(t, harness.Program(t, "forks"), "5000", "0", harness.Program(t, "undisturbed", "-static"), "nothing").Recording(0)
	if got := len(processesNamed(r.Profile(), "undisturbed")); got != 5000 {
		t.Errorf("%d children are in the profile, want 5000", got)
	}
}
