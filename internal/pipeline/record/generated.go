package record

import (
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

// mapJIT follows a process's generated code from its first sign on.
func (r *Recorder) mapJIT(p *Process, m *event.Map, anonymous bool) {
	if _, opens := r.config.Loader.(loader.ProcessOpener); !opens || !jit.IsSign(m, anonymous) {
		return
	}
	if p.jit == nil {
		r.followJIT(p, jit.Follow(r.openProcess(p, m.TID), r.config.Clock, r.Note))
	}
	p.jit.Map(m)
}

func (r *Recorder) openProcess(p *Process, tid int) *loader.Process {
	source := r.config.Loader.(loader.ProcessOpener).OpenProcess(p.PID, tid)
	if p.Born && source.Now != nil { // a past recording's start is not known well enough
		source.Born = r.Profile.Meta.Start.Add(p.Start)
	}
	return source
}

func (r *Recorder) followJIT(p *Process, j *jit.Process) {
	p.jit = j
	r.Places.Add(j, p.Process)
	p.space.Touch()
}

// EndJIT reads the last of the names that the process gives its generated code, unless it still runs.
func (p *Process) EndJIT(runsOn func(pid int) bool) {
	if p.jit != nil && !runsOn(p.PID) {
		p.jit.End()
	}
}
