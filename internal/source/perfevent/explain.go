//go:build linux

package perfevent

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
)

// MoreRoom says how to get larger rings.
const MoreRoom = "raise `ulimit -l` or kernel.perf_event_mlock_kb"

var errNoRoom = errors.New("too little memory may be locked for the sample buffers; " + MoreRoom)

// explainOpen adds the cause and the way out to a failure of perf_event_open.
func explainOpen(err error) error {
	var cause string
	paranoid, unreadable := procfs.Sysctl("kernel.perf_event_paranoid")
	switch denied := errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM); {
	case denied && paranoid > 2:
		cause = fmt.Sprintf("kernel.perf_event_paranoid is %d; "+
			"to allow perf events on your own programs, run: sudo sysctl kernel.perf_event_paranoid=2", paranoid)
	case errors.Is(err, unix.ENOSYS) && unreadable != nil:
		cause = "this kernel was built without perf events"
	case denied || errors.Is(err, unix.ENOSYS):
		cause = "a seccomp filter or a security module forbids it; in a container, add the PERFMON capability"
	case errors.Is(err, unix.EMFILE):
		cause = "each thread needs a few files for each CPU; raise `ulimit -n`"
	default:
		return fmt.Errorf("perf_event_open: %w", err)
	}
	return fmt.Errorf("perf_event_open: %w: %s", err, cause)
}
