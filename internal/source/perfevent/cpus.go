//go:build linux

package perfevent

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

const cpuRetry = 100 * time.Millisecond

// lateCPUs are those that were offline when a recording of the whole system began.
// A task's events can be opened for such a CPU, but the CPU's own cannot.
type lateCPUs struct {
	offline []*ring
	nextTry time.Duration
}

// adoptCPUs opens the events of the CPUs that have come online.
func (s *Sampler) adoptCPUs() {
	if len(s.cpus.offline) == 0 || event.Now() < s.cpus.nextTry {
		return
	}
	s.cpus.nextTry = event.Now() + cpuRetry
	stillOffline := -1
	s.cpus.offline = slices.DeleteFunc(s.cpus.offline, func(r *ring) bool {
		var bits uint64
		if s.paused && r.kind != &s.sideband {
			bits = unix.PerfBitDisabled
		}
		// For a CPU that is only half way up, the kernel opens an event and never starts it.
		if r.cpu != stillOffline && (procfs.IsOffline(r.cpu) || errors.Is(s.followOn(r, everyProcess, bits), unix.ENODEV)) {
			stillOffline = r.cpu
		}
		return r.cpu != stillOffline
	})
}

// reportAddedCPUs tells of those that were plugged into a socket for which there are no rings.
func (s *Sampler) reportAddedCPUs(h event.Handler) {
	for _, cpu := range procfs.PresentCPUs() {
		if !slices.ContainsFunc(s.rings, func(r *ring) bool { return r.cpu == cpu }) {
			h.Note("CPUs were added to the machine during the recording, and were not sampled. A new recording includes them.")
		}
	}
}
