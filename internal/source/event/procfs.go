package event

import (
	"time"

	"github.com/skink-profiler/skink/internal/linux/procfs"
)

// MapOf returns the event that announces m.
func MapOf(m procfs.Mapping, at time.Duration, task Task) *Map {
	return &Map{Time: at, Task: task, Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path, Device: m.Device, Inode: m.Inode}
}

// AnnounceCode tells h of a process's mappings.
func AnnounceCode(h Handler, at time.Duration, code procfs.Code) {
	for _, m := range code.Mappings {
		h.Map(MapOf(m, at, code.SeenBy))
	}
}

// AnnounceProcess tells h of a running process, its threads and its code, as if they had appeared at a time.
func AnnounceProcess(h Handler, at time.Duration, p *procfs.Existing) {
	for _, thread := range p.Threads {
		h.Fork(at, Task{PID: p.ParentPID}, thread.Task)
		if thread.TID == p.Threads[0].TID {
			h.Rename(at, thread.Task, p.Name) // names the process, even if its main thread has exited
		}
		h.Rename(at, thread.Task, thread.Name)
	}
	AnnounceCode(h, at, p.Code)
}
