//go:build linux

package launch

import (
	"syscall"
	"testing"
)

func TestWitnessSeesOnlyItsOwnSignalsAndEachOnce(t *testing.T) {
	w := startWitness()
	if w == nil {
		t.Fatal("no witness")
	}
	defer w.stop()
	if err := syscall.Kill(w.pid, syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if other, first, second := w.saw(syscall.SIGTERM), w.saw(syscall.SIGINT), w.saw(syscall.SIGINT); other || !first || second {
		t.Errorf("saw SIGTERM: %v, SIGINT: %v, SIGINT again: %v", other, first, second)
	}
}
