package record

import (
	"context"
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/module/locate"
)

// The values of Options.Sampler.
const (
	SamplerAuto   = "auto"
	SamplerPerf   = "perf"
	SamplerPtrace = "ptrace"
)

// Options describe a live recording.
type Options struct {
	// What to record: a command, running processes, or the system, with or without a command.
	Command []string
	PIDs    []int
	System  bool
	// WaitChildren goes on recording after the command or the processes have ended, until their descendants have too.
	WaitChildren bool

	Sampler  string
	Event    string // empty for CPU time
	Interval time.Duration
	NoWaits  bool
	Omit     Omit

	NoRuntimeFlags bool // neither set anything for Node, the JVM and their like, nor ask a JVM for its map
	PythonFrames   bool

	Delay    time.Duration
	Duration time.Duration // counts from the end of Delay; 0 for no limit
	Paused   bool
	KeepLast time.Duration // 0 to keep everything, or else at least MinWindow

	Finder  *locate.Finder
	Journal *Journal // may be nil

	// Announce is told when sampling has begun and ended, and of each pause and resumption that was asked for. It must not block.
	Announce func(Status)
	// Save gets a copy of the recording for each Save request, on a goroutine of its own. Calls do not overlap.
	Save func(*Recorder)

	// Every, if not 0, is at least MinEvery. The recording is then not kept, but cut into intervals of that
	// length, with each sample in one of them. It has no markers, and takes no KeepLast, Journal or Save.
	Every time.Duration
	// Deliver gets each interval that has samples, to finish before it returns. Calls come in order, on a goroutine of their own.
	Deliver func(*Recorder)
	// Missed is told of each interval that was dropped because Deliver was behind. It must not block.
	Missed func(samples int)
}

// launches reports whether the sampler starts the target, and so sees it from its beginning.
func (o *Options) launches() bool { return len(o.Command) > 0 && !o.System }

// Status is a turn that a live recording has taken.
type Status uint8

// The statuses.
const (
	Started Status = iota
	Paused
	Resumed
	WaitingForChildren // the target has ended, and they have not
	NotSaved           // a snapshot was asked of a recording that is cut into intervals
	Ended
)

// Result is a live recording that has ended, and waits to be finished.
type Result struct {
	*Recorder
	// Wait waits for the command, if there is one, and returns its exit status and the signal that killed it, if any.
	Wait func() (int, os.Signal)
	// Flush waits for the last intervals to be delivered, and takes the place of Finish if there are any.
	Flush func(context.Context)
	// Close removes the files that runtimes wrote for skink. It comes after Finish and Wait.
	Close func()
}
