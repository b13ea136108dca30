package event

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/testenv"
)

// The inner unshare is in one namespace, and has made another for its child.
func TestClockAheadIsTheProcesssOwnAndNotItsChildrens(t *testing.T) {
	if _, err := os.Stat("/proc/self/timens_offsets"); err != nil {
		testenv.Missing(t, "this needs time namespaces")
	}
	const script = `echo $$; exec unshare -T --monotonic 7000 --fork sh -c 'echo $$; read line'`
	outer := exec.Command(testenv.Tool(t, "unshare"), "-rT", "--monotonic", "3000", "--fork", "sh", "-c", script)
	input, _ := outer.StdinPipe()
	output, _ := outer.StdoutPipe()
	if err := outer.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = input.Close(); _ = outer.Wait() }()
	var inner, child int
	if _, err := fmt.Fscan(output, &inner, &child); err != nil {
		t.Fatal(err)
	}
	for pid, want := range map[int]time.Duration{outer.Process.Pid: ownClockAhead, inner: 3000 * time.Second, child: 7000 * time.Second} {
		if got := ClockAhead(pid); got != want {
			t.Errorf("the clock of %d is %v ahead, want %v", pid, got, want)
		}
	}
}
