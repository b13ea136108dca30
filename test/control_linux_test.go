package test

import (
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/harness"
)

func TestPausedTimeIsNotCharged(t *testing.T) {
	program := harness.Program(t, "server")
	withEachSampler(t, func(t *testing.T, sampler string) {
		server := startServer(t, harness.NewProgram(t, program, "steps"))
		skink := watch(t, harness.NewRecord(t, sampler, "--paused", "-p", server.pid), "Paused")
		server.step()
		resumed := time.Now()
		skink.signal(syscall.SIGUSR2, "Resumed")
		server.step()
		skink.signal(syscall.SIGUSR2, "Paused")
		on := time.Since(resumed)
		server.step()
		skink.signal(syscall.SIGTERM, "Saved")

		r := skink.Recording(0)
		r.Stacks().WantTime("step_2", 200)
		r.Stacks().With("step_1").WantNone("recorded before the start")
		r.Stacks().With("step_3").WantNone("recorded during a pause")
		if wall := r.Stacks("--time", "wall").Total(); wall > int(on.Milliseconds())+10 {
			t.Errorf("%d ms are charged, but the recording was on for at most %v", wall, on)
		}
	})
}

func TestDurationSavesAndThenWaitsForTheCommand(t *testing.T) {
	withEachSampler(t, func(t *testing.T, sampler string) {
		c := harness.NewRecord(t, sampler, "--delay", "100ms", "-d", "0.3", "sh", "-c", "read line; exit 7")
		input, _ := c.StdinPipe()
		skink := watch(t, c, "Saved")
		_ = input.Close()
		r := skink.Recording(7)
		if wall := r.Stacks("--time", "wall").Total(); wall > 302 {
			t.Errorf("%d ms are charged, want at most 300", wall)
		}
		if length := r.Profile().Meta.Duration; length.Round(10*time.Millisecond) < 400*time.Millisecond {
			t.Errorf("the recording took %v, want 400 ms", length)
		}
	})
}

func TestKeepLastSavesTheWindowOnASignalAndAtTheEnd(t *testing.T) {
	program := harness.Program(t, "server")
	withEachSampler(t, func(t *testing.T, sampler string) {
		server := startServer(t, harness.NewProgram(t, program, "steps"))
		skink := attach(t, sampler, "--keep-last", "2", "-p", server.pid)
		server.step()
		skink.signal(syscall.SIGUSR1, "Saved profile.1.json.gz")
		time.Sleep(2500 * time.Millisecond)
		server.step()
		_ = server.input.Close()

		r := skink.recording()
		harness.Open(t, filepath.Join(skink.Dir, "profile.1.json.gz")).Stacks().WantTime("main;steps;step_1", 200)
		r.Stacks().WantTime("main;steps;step_2", 200)
		r.Stacks().With("step_1").WantNone("older than the window")
		if length := r.Profile().Meta.Duration; length.Round(time.Millisecond) != 2*time.Second {
			t.Errorf("the profile is %v long", length)
		}
		if left, _ := filepath.Glob(filepath.Join(skink.Dir, "*journal*")); left != nil {
			t.Errorf("left behind: %s", left)
		}
	})
}

func TestFallsBackWhenPerfEventsAreDenied(t *testing.T) {
	noperf, work := harness.Program(t, "noperf"), harness.Program(t, "work")
	c := harness.NewProgram(t, noperf, harness.Skink(), "record", "-s", work, "200").Unprivileged()
	c.Exits(0, "ptrace", "seccomp")
	harness.Open(t, filepath.Join(c.Dir, "profile.json.gz")).Stacks().WantTime("main;work", 200)
	harness.NewProgram(t, noperf, harness.Skink(), "record", "-s", "--sampler", "perf", work, "1").Exits(1, "seccomp")
}
