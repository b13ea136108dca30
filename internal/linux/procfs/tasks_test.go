//go:build linux

package procfs

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

func TestSurveyKeepsAnAwkwardName(t *testing.T) {
	const name = "a\\n:\tb\nTgid: é"
	link := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(testenv.Tool(t, "cat"), link); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(link)
	cmd.Args[0] = "cat"
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), cmd.Wait() }()
	_, _ = input.Write([]byte{'\n'})
	_, _ = output.Read([]byte{0}) // the exec is over

	pid := cmd.Process.Pid
	p, err := Survey(pid)
	if err != nil || p.Name != name || p.PID != pid || p.ParentPID != os.Getpid() || p.UID != os.Getuid() || len(p.Threads) != 1 || len(p.Code.Mappings) == 0 {
		t.Errorf("got %+v, %v", p, err)
	}
	if family := Family([]int{pid, pid}); !slices.Equal(family, []int{pid}) {
		t.Errorf("its family is %v", family)
	}
}
