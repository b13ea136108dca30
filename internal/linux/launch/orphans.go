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

// reapStrays takes the ends that ReapOrphan is not asked for, such as that of a zombie whose parent ends later.
func (c *Command) reapStrays() {
	for !c.hasEnded() || !c.adoptsNoMore.Load() {
		time.Sleep(100 * time.Millisecond)
		for {
			var news childNews
			err := unix.Waitid(unix.P_ALL, 0, news.asSiginfo(), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
			if err != nil || news.pid == 0 || int(news.pid) == c.PID || c.hasEnded() && c.adoptsNoMore.Load() {
				break
			}
			awaitEnd(int(news.pid), unix.WNOHANG)
		}
	}
}

func (c *Command) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// StopAdopting leaves further orphans to init.
func (c *Command) StopAdopting() {
	adoptOrphans(false)
	c.adoptsNoMore.Store(true)
}
