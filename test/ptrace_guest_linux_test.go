package test

import (
	"testing"

	"github.com/skink-profiler/skink/internal/testenv"
	"github.com/skink-profiler/skink/test/guest"
	"github.com/skink-profiler/skink/test/harness"
)

// Restarting a call is done differently on ARM, and on arm64 its first argument has to be recovered.
func TestPtraceRestartsCallsOnARM(t *testing.T) {
	t.Parallel()
	files := map[string]string{"/bin/skink": guest.ARM64.Build(t, "./cmd/skink")}
	var commands []guest.Command
	for _, m := range []guest.Machine{guest.ARM64, guest.ARM} {
		program := "/bin/" + m.GOARCH
		files[program] = testenv.Compile(t, m.GOARCH, m.Compiler, append([]string{harness.Source("undisturbed.c"), "-static"}, harness.CFlags...)...)
		for _, check := range []string{"timeouts", "races", "signals"} {
			commands = append(commands, guest.Command{Args: []string{"skink", "record", "-s", "-r", "200", "--sampler", "ptrace", program, check}, Nobody: true})
		}
	}
	for i, result := range guest.ARM64.Run(t, files, commands...) {
		t.Log(result.Stdout)
		if result.Status != 0 {
			t.Errorf("%q: exit status %d\n%s", commands[i].Args, result.Status, result.Stderr)
		}
	}
}
