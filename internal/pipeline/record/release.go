package record

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/stack"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/space"
)

const (
	// sweepSpacing is longer than a source holds the stack of a wait without charging it.
	sweepSpacing = 2 * time.Second
	// maxRemembered bounds the named addresses that are kept for later, over all binaries.
	maxRemembered = 200_000
)

// release forgets all that only the time before from had a use for. Its samples have gone already.
func (r *Recorder) release(from time.Duration) {
	r.builder.DropEnded(from)
	r.places.DropBefore(r.profile, r.origin+from)
	clear(r.frames)
	for _, t := range r.threads {
		t.frames, t.stacks = nil, nil
	}
	for _, p := range r.processes {
		p.dropMappingsBefore(from)
	}
	if now := r.profile.Meta.Duration; now-r.swept >= sweepSpacing {
		r.swept = now
		r.sweep()
	}
}

// dropMappingsBefore forgets old mappings that are gone, if libraries have come and gone long enough to matter.
func (p *liveProcess) dropMappingsBefore(from time.Duration) {
	const tolerated = 256
	if len(p.Mappings) > len(p.space.Regions())+tolerated {
		p.Mappings = slices.DeleteFunc(p.Mappings, func(m profile.Mapping) bool {
			now := p.space.Find(m.Start)
			return m.Time < from && (now == nil || now.Base != m.Base)
		})
	}
}

// sweep closes the binaries, and forgets the labels, that nothing needs or has used since the last sweep.
func (r *Recorder) sweep() {
	t := &r.codes
	r.markMapped()
	r.markForeseen()
	// Of several copies of one build, one that is in use gives the names.
	for _, c := range t.list {
		if c.used && c.binary != nil && c.binary.Module != nil && !t.of(t.binaryOf[c.lib]).used {
			t.binaryOf[c.lib] = c.binary
		}
	}
	r.loans = slices.DeleteFunc(r.loans, func(l *loan) bool { return l.returned.Load() })
	for _, l := range r.loans {
		for _, binary := range l.binaries {
			t.of(binary).used = true
		}
	}
	for _, c := range t.list {
		if c.used && c.binary != nil {
			t.of(t.binaryOf[c.lib]).used = true
		}
	}
	for _, binary := range t.binariesIn(r.profile) {
		t.of(binary).used = true
	}
	if closed := t.dropUnused(); closed {
		r.walker = stack.NewWalker(r.walker.Options) // its caches would keep their memory
	}
	r.binaries.Keep(func(b *space.Binary) bool { return t.of(b).binary == b }, maxRemembered)
	r.dropUnusedLibs()
}

// markMapped marks every binary that a walk could meet.
func (r *Recorder) markMapped() {
	reachable := map[*liveProcess]bool{}
	for _, p := range r.processes {
		reachable[p] = true
	}
	for _, t := range r.threads {
		reachable[t.process] = true
	}
	for p := range reachable {
		for _, region := range p.space.Regions() {
			if binary, ok := region.Owner.(*space.Binary); ok {
				r.lib(binary)
			}
		}
	}
}

func (r *Recorder) dropUnusedLibs() {
	t := &r.codes
	var held []*profile.LibID
	for i := range t.list {
		if c := &t.list[i]; c.binary != nil || c.kernel {
			held = append(held, &c.lib)
		}
	}
	for i := range r.kernel.windows {
		held = append(held, &r.kernel.windows[i].lib)
	}
	r.builder.DropUnusedLibs(held)
	binaryOf := map[profile.LibID]*space.Binary{}
	for _, binary := range t.binaryOf {
		binaryOf[t.of(binary).lib] = binary
	}
	t.binaryOf = binaryOf
}

// loan is the binaries that another goroutine may be reading.
type loan struct {
	binaries map[profile.LibID]*space.Binary
	returned atomic.Bool
}

// lend returns a Recorder that takes no events, and can finish p on another goroutine while r goes on.
// p has r's tables as they are now. Its binaries stay open until giveBack is called.
func (r *Recorder) lend(p *profile.Profile) (frozen *Recorder, giveBack func()) {
	l := &loan{binaries: r.codes.binariesIn(p)}
	r.loans = append(r.loans, l)
	frozen = &Recorder{profile: p, binaries: r.binaries, kernel: r.kernel, codes: codeTable{binaryOf: l.binaries}}
	frozen.kernel.windows = slices.Clone(r.kernel.windows)
	r.places.Each((*jit.Process).Poll)
	r.places.Name(p, frozen.Note)
	return frozen, func() { l.returned.Store(true) }
}
