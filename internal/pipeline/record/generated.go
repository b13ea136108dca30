package record

import (
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

// mapJIT follows a process's generated code from its first sign on.
func (r *Recorder) mapJIT(p *liveProcess, m *event.Map, anonymous bool) {
	if r.opener == nil || !jit.IsSign(m, anonymous) {
		return
	}
	if p.jit == nil {
		r.followJIT(p, jit.Follow(r.openProcess(p, m.TID), r.jitClock, r.Note))
	}
	p.jit.Map(m)
}

func (r *Recorder) openProcess(p *liveProcess, tid int) *loader.Process {
	source := r.opener.OpenProcess(p.PID, tid)
	if p.born && source.Now != nil { // a past recording's start is not known well enough
		source.Born = r.profile.Meta.Start.Add(p.Start)
	}
	return source
}

func (r *Recorder) followJIT(p *liveProcess, j *jit.Process) {
	p.jit = j
	r.places.Add(j, p.Process)
	p.space.Touch()
}
