// Package record turns a source's events into a profile.
//
// It unwinds each sample as it arrives, so no copy of a stack is kept, and
// names the frames at the end. Every source goes through the same Recorder.
package record

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/stack/symbolicate"
	"github.com/skink-profiler/skink/internal/symbols/kallsyms"
)

// Recorder is the event.Handler that builds a profile.
type Recorder struct {
	builder *profile.Builder
	profile *profile.Profile
	origin  time.Duration // the source's time at the profile's start

	processes map[int]*liveProcess
	threads   map[int]*liveThread
	exited    []*liveThread // in order of exit, until they are forgotten

	binaries *space.Binaries
	foreseen foreseen
	codes    codeTable
	frames   map[event.Frame]profile.FrameID
	loans    []*loan
	ticket   *ticket       // set if this is an interval
	swept    time.Duration // when unused codes were last dropped
	prefetch *prefetcher   // nil if nothing is left to name at the end
	kernel   kernelCode

	places   jit.Places
	opener   loader.ProcessOpener // nil if the source has no processes to open
	jitClock jit.Clock

	walker *stack.Walker
	stack  event.Stack
	omit   Omit
}

// New starts a profile whose time zero is origin on the source's clock.
func New(meta profile.Meta, origin time.Duration, files space.Loader, finder *locate.Finder) *Recorder {
	builder := profile.NewBuilder()
	meta.Quality.Incomplete, meta.Quality.Lost = map[string]int64{}, map[string]int64{}
	builder.Profile.Meta = meta
	r := &Recorder{
		builder:   builder,
		profile:   builder.Profile,
		origin:    origin,
		processes: map[int]*liveProcess{},
		threads:   map[int]*liveThread{},
		binaries:  space.NewBinaries(files, finder),
		foreseen:  foreseen{},
		codes:     newCodeTable(),
		frames:    map[event.Frame]profile.FrameID{},
		prefetch:  startPrefetcher(),
		walker:    stack.NewWalker(stack.Options{}),
	}
	r.forgetKernelSymbols()
	r.opener, _ = files.(loader.ProcessOpener)
	return r
}

// forgetKernelSymbols has them read when they are next needed.
func (r *Recorder) forgetKernelSymbols() { r.kernel.symbols = sync.OnceValue(kallsyms.Running) }

// followWallClock moves the profile's start if the system's clock has been set, or the machine has slept.
func (r *Recorder) followWallClock() {
	const tolerated = 100 * time.Millisecond
	start, now := &r.profile.Meta.Start, time.Now()
	if passed := now.Sub(*start); (now.Round(0).Sub(*start) - passed).Abs() > tolerated {
		*start = now.Add(-passed)
	}
}

// Lose implements event.Handler.
func (r *Recorder) Lose(kind string, count int64) { r.profile.Meta.Quality.Lost[kind] += count }

// Note implements event.Handler.
func (r *Recorder) Note(text string) {
	const most = 256 // of which the first half stay, and the others are the latest
	if q := &r.profile.Meta.Quality; !slices.Contains(q.Notes, text) {
		if len(q.Notes) >= most {
			q.Notes = slices.Delete(q.Notes, most/2, most/2+1)
		}
		q.Notes = append(q.Notes, text)
	}
}

// Quality returns the counts and notes that have not gone with an interval.
func (r *Recorder) Quality() profile.Quality { return r.profile.Meta.Quality }

// Advance implements event.Handler.
func (r *Recorder) Advance(now time.Duration) {
	r.forgetExited(r.since(now))
	if r.prefetch != nil {
		r.prefetch.flush()
	}
}

// since converts a source's time to the profile's, and stretches the profile to include it.
func (r *Recorder) since(at time.Duration) time.Duration {
	at = max(at-r.origin, 0)
	r.profile.Meta.Duration = max(r.profile.Meta.Duration, at)
	return at
}

// Finish ends the recording and returns its profile, with names.
func (r *Recorder) Finish(progress func(done, total int)) *profile.Profile {
	if r.prefetch != nil {
		r.prefetch.stop()
	}
	r.places.Each((*jit.Process).End)
	r.places.Name(r.profile, r.Note)
	r.makeRoom()
	r.profile.EndAt(r.profile.Meta.Duration)
	slices.SortStableFunc(r.profile.Processes, func(a, b *profile.Process) int { return cmp.Compare(a.Start, b.Start) })
	r.kernel.name(r.profile)
	return symbolicate.Profile(r.profile, func(lib profile.LibID) (*module.Module, error) {
		return r.binaries.Open(r.codes.binaryOf[lib])
	}, progress)
}
