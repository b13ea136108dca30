package procfs

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/testenv"
)

func TestBirthsFindsEachNewProcessOnce(t *testing.T) {
	for { // until the machine's IDs do not wrap around meanwhile
		var b Births
		defer b.Close()
		if b.Look(0, nil) {
			t.Fatal("the first look cannot know what is new")
		}
		var want, got []int
		for range 5 {
			child := exec.Command(testenv.Tool(t, "sleep"), "60")
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
			want = append(want, child.Process.Pid)
		}
		found := func(id Identity) {
			if id.ParentPID == os.Getpid() {
				got = append(got, id.TID)
			}
		}
		if b.Look(time.Second, found) && b.Look(2*time.Second, found) {
			if !slices.Equal(got, want) {
				t.Errorf("found %v, want %v", got, want)
			}
			return
		}
	}
}
