package test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/guest"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// The system that is recorded here, and whose settings change, is a guest.
func TestInAGuest(t *testing.T) {
	machine := guest.AMD64.WithOwnClock()
	work := testenv.Compile(t, "work", machine.Compiler, append([]string{harness.Source("work.c"), "-static"}, harness.CFlags...)...)
	record := func(nobody bool, sysctls map[string]string, args ...string) guest.Command {
		return guest.Command{
			Args:   append([]string{"skink", "record", "-s", "-r", "100"}, args...),
			Nobody: nobody, Sysctls: sysctls, Fetch: []string{"profile.json.gz"},
		}
	}
	doctors, checkDoctors := doctorUnderSettings()
	files := map[string]string{"/bin/skink": machine.Build(t, "./cmd/skink"), "/bin/work": work, "/bin/elder": work}
	files["/bin/orphan"] = testenv.Compile(t, "orphan", machine.Compiler, append([]string{harness.Source("orphan.c"), "-static"}, harness.CFlags...)...)
	service, checkService := asTheService(t, machine, files)
	results := machine.Run(t, files, append(doctors,
		record(true, map[string]string{"kernel.perf_event_paranoid": "3"}, "work", "500"),
		record(true, nil, "-a", "-d", "1"),
		guest.Command{Args: []string{"elder", "1000000"}, Background: true},
		record(false, nil, "-a", "work", "500"),
		record(false, nil, "-a", "-d", "1"),
		service,
		record(true, map[string]string{"kernel.yama.ptrace_scope": "3"}, "work", "1"),
		record(false, nil, "-a", "--wait-children", "orphan"),
	)...)
	t.Run("doctor", func(t *testing.T) { checkDoctors(t, results) })
	results = results[len(doctors):]
	check := func(t *testing.T, i, status int, mentions ...string) *harness.Recording {
		t.Helper()
		r := results[i]
		if r.Status != status || slices.ContainsFunc(mentions, func(text string) bool { return !strings.Contains(r.Stderr, text) }) {
			t.Fatalf("status %d, want %d and a mention of %q:\n%s", r.Status, status, mentions, r.Stderr)
		}
		if status != 0 {
			return nil
		}
		return harness.Open(t, harness.WriteFile(t, filepath.Join(t.TempDir(), "profile.json.gz"), r.Files["profile.json.gz"]))
	}

	// These recordings have a few dozen samples, so the ticks that the slow guest misses would be a large share.
	sampledOf := func(r *harness.Recording, process string) harness.Stacks {
		return r.Stacks("--process", process).Without("[unsampled]")
	}

	t.Run("falls back to ptrace", func(t *testing.T) {
		r := check(t, 0, 0, "ptrace", "perf_event_paranoid")
		r.Stacks().WantAtLeast("main;work", 70)
		if sampler := r.Profile().Meta.Sampler; sampler != "ptrace" {
			t.Errorf("the sampler is %q", sampler)
		}
	})
	t.Run("system needs privilege", func(t *testing.T) { check(t, 1, 1, "whole system", "perf_event_paranoid is 3") })
	t.Run("both samplers refused", func(t *testing.T) { check(t, 6, 1, "perf_event_paranoid is 3", "ptrace_scope") })
	t.Run("system while a command runs", func(t *testing.T) {
		r := check(t, 3, 0)
		for _, name := range []string{"work", "elder"} {
			sampledOf(r, name).WantAtLeast("__libc_start_call_main;main;work", 70)
		}
		processes := r.Profile().Processes
		if !slices.ContainsFunc(processes, func(p *profile.Process) bool { return p.Name == "kthreadd" }) {
			t.Error("kernel threads are not named")
		}
		if slices.ContainsFunc(processes, func(p *profile.Process) bool { return p.PID <= 0 }) {
			t.Error("the idle task is in the profile")
		}
	})
	t.Run("system until a command's children end", func(t *testing.T) {
		if r := results[7]; r.Status != 7 || !strings.Contains(r.Stderr, "children that still run") || strings.Contains(r.Stderr, "still running") {
			t.Errorf("status %d:\n%s", r.Status, r.Stderr)
		}
	})
	t.Run("system as a service", func(t *testing.T) { checkService(t, results[5]) })
	t.Run("system for a time", func(t *testing.T) {
		sampledOf(check(t, 4, 0), "elder").WantAtLeast("main;work", 70)
	})
}
