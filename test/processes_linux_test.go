package test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/harness"
)

func processesNamed(p *profile.Profile, name string) []*profile.Process {
	return slices.DeleteFunc(slices.Clone(p.Processes), func(process *profile.Process) bool { return process.Name != name })
}

func TestThreads(t *testing.T) {
	for name, args := range map[string][]string{"joined": nil, "main thread exits first": {"exit"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := append([]string{harness.Program(t, "threads")}, args...)
			inEachWay(t, bothSamplers, func(t *testing.T, w way) {
				r := w.record(t, command...)
				stacks := r.Stacks()
				stacks.WantTime("main;before_threads", 100)
				stacks.WantTime("start_thread;first", 200)
				stacks.WantTime("start_thread;second", 100)
				stacks.With("start_thread").Without(profile.IncompleteStack).WantTime("start_thread", 300)

				processes := processesNamed(r.Profile(), "threads")
				if len(processes) != 1 {
					t.Fatalf("%d processes are called threads, want 1", len(processes))
				}
				var names []string
				for _, thread := range realThreads(processes[0]) {
					names = append(names, thread.Name)
				}
				slices.Sort(names)
				if want := []string{"café crew", "threads", "threads"}; !slices.Equal(names, want) {
					t.Errorf("the threads are called %q, want %q", names, want)
				}

				renamed := r.Stacks("--thread", "café crew")
				renamed.WantTime("second", 100)
				renamed.With("first").WantNone("another thread's samples are under this one")
			})
		})
	}
}

func TestForkWithoutExec(t *testing.T) {
	r := harness.NewRecord(t, harness.Program(t, "forks"), "2", "100").Unprivileged().Recording(0)
	stacks := r.Stacks()
	stacks.WantTime("main;in_child", 200)
	stacks.WantTime("main;in_parent", 100)

	processes := processesNamed(r.Profile(), "forks")
	if len(processes) != 3 {
		t.Fatalf("%d processes are called forks, want a parent and two children", len(processes))
	}
	for _, child := range processes[1:] {
		if child.ParentPID != processes[0].PID {
			t.Errorf("the parent of %d is %d, want %d", child.PID, child.ParentPID, processes[0].PID)
		}
		r.Stacks("--process", strconv.Itoa(child.PID)).WantTime("*", 100)
	}
}

// Neither program is position independent, so the second lands on the addresses of the first.
func TestForkAndExec(t *testing.T) {
	forks, work := harness.Program(t, "forks", "-no-pie"), harness.Program(t, "work", "-no-pie")
	r := harness.NewRecord(t, forks, "1", "100", work, "200").Unprivileged().Recording(0)

	before, after := r.Stacks("--process", "forks"), r.Stacks("--process", "work")
	before.WantTime("main;in_child", 100)
	before.WantTime("main;in_parent", 100)
	after.WantTime("main;work", 200)
	before.With("work").WantNone("samples from before the exec are named after the new program")
	after.With("in_*").WantNone("samples from after the exec are named after the old program")
}

func TestExecFromAThread(t *testing.T) {
	program := harness.Program(t, "undisturbed")
	inEachWay(t, bothSamplers, func(t *testing.T, w way) {
		r := w.record(t, program, "thread_exec")
		r.Stacks().WantTime("start_thread;before_exec", 100)
		r.Stacks().WantTime("main;after_exec", 100)
		if lost := r.Profile().Meta.Quality.Lost; lost[lostPrograms] != 0 {
			t.Errorf("an ordinary exec counts as a loss: %v", lost)
		}
	})
}

func TestChildrenThatLiveMilliseconds(t *testing.T) {
	const children, ms = 60, 4
	forks, work := harness.Program(t, "forks"), harness.Program(t, "work")
	r := harness.NewRecord(t, forks, strconv.Itoa(children), "0", work, strconv.Itoa(ms)).Unprivileged().Recording(0)

	stacks := r.Stacks().With("work")
	stacks.WantTime("main;work", children*ms)
	stacks.WantAtLeast("_start", 98)
	if got := len(processesNamed(r.Profile(), "work")); got != children {
		t.Errorf("%d children are in the profile, want %d", got, children)
	}
}
