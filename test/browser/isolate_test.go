package browser

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// notIsolated says why the tests could not leave the machine's network.
var notIsolated error

// TestMain starts the tests again in a network namespace, which they share with the browser and the servers.
func TestMain(m *testing.M) {
	const isolated = "SKINK_TEST_ISOLATED"
	if os.Getenv(isolated) == "" {
		notIsolated = restartIsolated(append(os.Environ(), isolated+"=1"))
	}
	harness.Main(m)
}

// restartIsolated returns only if it fails.
func restartIsolated(env []string) error {
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	isolate := []string{unshare, "--net"}
	if os.Geteuid() != 0 {
		isolate = append(isolate, "--map-root-user")
	}
	isolate = append(isolate, "sh", "-c", `PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"`, "sh")
	// Listing skink's packages fetches the modules that building it will need.
	probe := exec.Command("sh", append([]string{"-c", `go list -deps ./cmd/skink >/dev/null && "$@" true`, "sh"}, isolate...)...)
	probe.Dir = testenv.Root()
	if out, err := probe.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return syscall.Exec(unshare, append(isolate, os.Args...), env)
}
