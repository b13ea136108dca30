//go:build linux

package ptrace

import (
	"os"

	"github.com/skink-profiler/skink/internal/linux/procfs"
)

// parentOf returns the process that started a new one, and whether that is of the family.
func (s *Sampler) parentOf(id procfs.Identity) (pid int, ours bool) {
	switch {
	case s.processes[id.ParentPID] != nil:
		return id.ParentPID, true
	case s.command != nil:
		return id.ParentPID, s.isAdopted(id)
	}
	return s.lateParentOf(id)
}

// isAdopted reports whether a process has come to skink because one of the command's family has ended.
func (s *Sampler) isAdopted(id procfs.Identity) bool {
	if id.ParentPID != s.command.Parent || id.PID == s.command.PID {
		return false
	}
	// Their new parent also has children of its own, and those that it had before it became skink.
	own, _ := os.Stat("/proc/self/exe")
	program, _ := os.Stat(procfs.Path(id.PID, "exe"))
	stat, _ := procfs.ReadStat(id.PID)
	return !os.SameFile(own, program) && stat.Started >= s.firstTick
}

// lateParentOf is for a recording that has attached, whose orphans go to init. Such an orphan
// still has the memory or the process group of a process that has ended since the last look.
func (s *Sampler) lateParentOf(id procfs.Identity) (pid int, ours bool) {
	stat, _ := procfs.ReadStat(id.PID)
	for _, p := range s.processes {
		isLike := stat.BeforeExec && stat.Image == p.image && p.image != 0 || stat.Group == p.group && p.group != 0
		if isLike && !procfs.RunsOn(p.pid) && isOrphan(id.PID, stat) {
			return p.pid, true
		}
	}
	return 0, false
}

// isOrphan reports whether a new process lacks something that it would have inherited from its present parent.
func isOrphan(pid int, stat procfs.Stat) bool {
	parent, _ := procfs.ReadStat(stat.Parent)
	return stat.BeforeExec && stat.Image != parent.Image || stat.Group != pid && stat.Group != parent.Group
}
