package record

import (
	"os/user"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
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
func (s *session) identify(p *liveProcess) {
	id, err := procfs.Identify(p.PID)
	if err != nil {
		return
	}
	p.Owner = s.users.of(id.UID)
	if container := procfs.Container(p.PID); container != "" { // an exiting process has left its groups
		p.Container = container
	}
	p.linked = procfs.Executable(p.PID)
	if !p.born {
		p.Executable = p.linked
	}
}

// noteExecutable takes the first file that a new program maps for its own, unless /proc
// has named another of them. /proc alone will not do: the process may have gone on to a third program.
func (p *liveProcess) noteExecutable(m *event.Map) {
	if path := space.OriginalPath(m); p.inExec && strings.HasPrefix(path, "/") && (p.Executable == "" || path == p.linked) {
		p.Executable = path
	}
}
