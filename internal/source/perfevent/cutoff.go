//go:build linux

package perfevent

import (
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
)

// watchCutOff notices an exec that makes a process undumpable. The kernel takes
// its events away then, and announces that as an exit. A main thread that
// another thread's exec ends looks the same, until that exec is announced.
func (d *dispatcher) watchCutOff(r *ring) {
	switch pid := r.task.PID; {
	case r.task.TID != pid || pid <= 0:
	case r.record.Type() == perfrecord.TypeComm:
		delete(d.cutOff, pid)
	case procfs.RunsOn(pid):
		d.cutOff[pid] = true
	}
}

func (d *dispatcher) reportCutOff() {
	if len(d.cutOff) == 0 || d.lost[&d.sideband] > 0 { // an exec may be among the lost
		return
	}
	d.handler.Lose("set-uid or unreadable programs", int64(len(d.cutOff)))
	d.handler.Note("The kernel ends sampling in a process that runs a set-uid, set-gid, file-capability or execute-only program. " +
		"Record a plain, readable copy of it, or as root use -a, or -p once it runs.")
}
