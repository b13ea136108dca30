package test

import (
	"testing"

	"github.com/skink-profiler/skink/test/guest"
)

// Restarting a call is done differently on ARM, and on arm64 its first argument has to be recovered.
func restartsCalls(t *testing.T, b *guest.Batch) {
	program := install(t, b, b.Machine, "undisturbed")
	for _, check := range []string{"timeouts", "races"} {
		args := []string{"skink", "record", "-s", "-r", "200", "--sampler", "ptrace", program, check}
		b.Add("ptrace hides its stops from "+check, guest.Command{Args: args, Nobody: true}, func(t *testing.T, r guest.Result) {
			if r.Status != 0 {
				t.Errorf("exit status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
			}
		})
	}
}
