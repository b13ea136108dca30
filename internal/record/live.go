package record

import (
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/locate"
)

// Options describe a live recording.
type Options struct {
	Command  []string
	Interval time.Duration
	Finder   *locate.Finder
	Journal  *Journal // may be nil
}

// Result is a live recording that has ended, and waits to be finished.
type Result struct {
	*Recorder
	// Wait waits for the command, and returns its exit status and the signal that killed it, if any.
	Wait func() (int, os.Signal)
}
