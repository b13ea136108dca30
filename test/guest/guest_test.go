package guest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

func TestARMGuestsRunCommands(t *testing.T) {
	testenv.Slow(t)
	// The AMD64 guest is put to work by the tests of system-wide recording.
	for _, m := range []Machine{ARM, ARM64} {
		t.Run(m.GOARCH, func(t *testing.T) {
			note := filepath.Join(testenv.TempDir(t), "note")
			if err := os.WriteFile(note, []byte("there and back"), 0o600); err != nil {
				t.Fatal(err)
			}
			results := m.Run(t, map[string]string{"/a/b/note": note, "/bin/probe": m.Build(t, "./test/guest/testdata/probe")}, Command{
				Args:    []string{"probe"},
				Nobody:  true,
				Sysctls: map[string]string{"kernel.hostname": "guest"},
				Fetch:   []string{"/a/b/note"},
			})
			r := results[0]
			if want := m.GOARCH + " guest 65534\n"; r.Status != 3 || r.Stdout != want || string(r.Files["/a/b/note"]) != "there and back" {
				t.Errorf("got %+v; want status 3, %q and the note", r, want)
			}
		})
	}
}
