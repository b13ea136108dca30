//go:build linux

package session

import (
	"os/user"
	"strconv"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/pipeline/record"
)

// userNames remembers what users are called.
type userNames map[int]string

func (names userNames) of(uid int) string {
	const most = 4096
	if _, known := names[uid]; !known {
		if len(names) == most {
			clear(names)
		}
		names[uid] = strconv.Itoa(uid)
		if u, err := user.LookupId(names[uid]); err == nil {
			names[uid] = u.Username
		}
	}
	return names[uid]
}

// identify asks /proc about a process. One that has gone keeps what it inherited.
func (s *session) identify(p *record.Process) {
	id, err := procfs.Identify(p.PID)
	if err != nil {
		return
	}
	p.Owner = s.users.of(id.UID)
	if container := procfs.Container(p.PID); container != "" { // an exiting process has left its groups
		p.Container = container
	}
	p.Linked = procfs.Executable(p.PID)
	if !p.Born {
		p.Executable = p.Linked
	}
}
