//go:build linux

package ptrace

import (
	"io/fs"
	"os"
	"regexp"

	"github.com/skink-profiler/skink/internal/procfs"
)

var tracerName = regexp.MustCompile(`^(gdb(server|-multiarch)?|lldb(-.*)?|strace|ltrace|rr|dlv)$`)

// noteHindrance explains why a program that has just started may fail, since its own message will not mention skink.
func (s *Sampler) noteHindrance(t *thread) {
	if tracerName.MatchString(t.name) {
		s.handler.Note(t.name + " cannot trace a program under the ptrace sampler, since a process has only one tracer. Use perf events.")
	}
	if os.Geteuid() == 0 {
		return
	}
	if info, err := os.Stat(procfs.Path(t.TID, "exe")); err == nil && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		s.handler.Note("A set-uid or set-gid program runs without its privileges under the ptrace sampler. Run skink as root to let it have them.")
	}
}
