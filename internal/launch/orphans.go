//go:build linux

package launch

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func adoptOrphans(on bool) {
	var flag uintptr
	if on {
		flag = 1
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}

// ReapOrphan takes the end of a process that skink has adopted, and returns its CPU time, or 0 if that is not known.
func (c *Command) ReapOrphan(pid int) time.Duration {
	if c.Parent != os.Getpid() || pid == c.PID {
		return 0
	}
	return awaitEnd(pid, unix.WNOHANG).CPU
}

// StopAdopting leaves further orphans to init.
func (c *Command) StopAdopting() { adoptOrphans(false) }
