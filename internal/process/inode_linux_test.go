package process

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/testenv"
)

// mappingOf is by a process that has gone.
func mappingOf(t *testing.T, path string, at time.Duration) *event.Map {
	t.Helper()
	version, err := versionOf(os.Stat(path))
	if err != nil {
		t.Fatal(err)
	}
	const gone = 1<<31 - 1
	return &event.Map{Time: at, Task: event.Task{PID: gone, TID: gone}, Start: 0x1000, End: 0x2000, Path: path, Inode: version.inode}
}

func TestFileWrittenAfterItsMappingIsRefused(t *testing.T) {
	program, err := os.ReadFile(testenv.Tool(t, "true"))
	path := filepath.Join(t.TempDir(), "program")
	if err != nil || os.WriteFile(path, program, 0o755) != nil {
		t.Fatal("cannot copy a program")
	}
	l := NewLiveLoader()
	if file, err := l.Load(mappingOf(t, path, event.Now())); file == nil {
		t.Errorf("a file from before its mapping: %v", err)
	}
	if file, _ := l.Load(mappingOf(t, path, event.Now()/2)); file != nil {
		t.Error("a later file passed for the one that was mapped")
	}
}
