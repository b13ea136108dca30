package record

import (
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

type mappingKey struct {
	time  time.Duration
	tid   int
	start addr.Runtime
}

func keyOf(m *event.Map) mappingKey { return mappingKey{m.Time, m.TID, m.Start} }

// Foresee implements event.Handler.
func (r *Recorder) Foresee(m *event.Map) {
	if jit.IsDump(m) {
		return
	}
	_ = object.Guard(func() { r.foreseen[keyOf(m)] = r.binaries.Region(m) }) // Map meets the fault again, and reports it
}

// regionOf returns the region that a mapping creates.
func (r *Recorder) regionOf(m *event.Map) unwind.Region {
	region, ok := r.foreseen[keyOf(m)]
	if !ok {
		return r.binaries.Region(m)
	}
	delete(r.foreseen, keyOf(m))
	return region
}

// markForeseen keeps the binaries of mappings yet to come, and drops those that the source has left out.
func (r *Recorder) markForeseen() {
	for key, region := range r.foreseen {
		if key.time < r.config.Origin+r.Profile.Meta.Duration {
			delete(r.foreseen, key)
		} else if binary, ok := region.Owner.(*space.Binary); ok {
			r.lib(binary)
		}
	}
}
