package record

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

const (
	jitCode = "[jit code]"
	// maxGeneratedModules is how many unwind tables of a process's code outlast a trim.
	maxGeneratedModules = 4096

	noteUnnamed = "Some generated code has no name, and shows as [jit code]. " +
		"Have its runtime write /tmp/perf-PID.map or a jitdump; docs/jit.md says how."
	noteDisputed = "Some generated code shows as [jit code] because several functions had its address, " +
		"and nothing tells which one ran. A jitdump has the times that a perf map lacks."
)

var (
	dumpName    = regexp.MustCompile(`^jit-\d+\.dump$`)
	kernelPages = []string{"[vsyscall]", "[vectors]", "[sigpage]", "[uprobes]"}
	// Node runs V8's built-in functions long before it maps any code of its own.
	nodeName = regexp.MustCompile(`^(node|nodejs|libnode\.so.*)$`)
)

// generated is what a Recorder knows of generated code.
//
// A name can come long after its samples. So a frame stands for a place, under
// the name that was known at the time, and is named for good at the end.
type generated struct {
	sider     loader.ProcessOpener // nil if the source has none
	clock     jit.Clock
	processes []*jitProcess
	space     jitSpace

	code    uint32 // of the frames, whose Address is the number of a place
	numbers map[placeKey]*place
	places  map[addr.Rel]*place
	last    addr.Rel
}

// jitProcess is a process that has generated code.
type jitProcess struct {
	*profile.Process
	table  *jit.Table
	side   *loader.Process
	files  []*jitFile // the perf map first
	dumps  []string
	polled time.Duration
	closed bool

	trampoline *unwind.Module
	modules    map[*jit.Detail]*unwind.Module
}

type placeKey struct {
	process *jitProcess
	address addr.Runtime
	code    *jit.Code // as far as was known
	era     time.Duration
}

type place struct {
	placeKey
	number addr.Rel
	seen   jit.Span
}

func (r *Recorder) startGenerated(files space.Loader) {
	r.jit = generated{numbers: map[placeKey]*place{}, places: map[addr.Rel]*place{}}
	r.jit.sider, _ = files.(loader.ProcessOpener)
	r.jit.clock = func(monotonic time.Duration) (time.Duration, bool) { return monotonic, true }
}

// startJIT begins to follow a process's generated code.
func (r *Recorder) startJIT(p *liveProcess, tid int, table *jit.Table) {
	side := r.jit.sider.OpenProcess(p.PID, tid)
	if p.born && side.Now != nil { // a past recording's start is not known well enough
		side.Born = r.profile.Meta.Start.Add(p.Start)
	}
	p.jit = &jitProcess{Process: p.Process, table: table, side: side, polled: jit.Always.From, modules: map[*jit.Detail]*unwind.Module{}}
	p.jit.files = []*jitFile{{path: fmt.Sprintf("/tmp/perf-%d.map", side.PID), newParser: table.MapParser, rewritten: p.isJVM}}
	r.jit.processes = append(r.jit.processes, p.jit)
	p.space.Touch()
}

// forkJIT lets a child keep the names that its parent's code had.
func (r *Recorder) forkJIT(parent, child *liveProcess) {
	if child.isJVM = parent.isJVM; parent.jit != nil {
		r.pollJIT(parent.jit, false)
		r.startJIT(child, child.PID, parent.jit.table.Fork(r.origin+child.Start))
	}
}

// mapJIT notices signs of generated code. It reports whether m is a jitdump, which is mapped only to be noticed.
func (r *Recorder) mapJIT(p *liveProcess, m *event.Map, anonymous bool) bool {
	name := path.Base(space.OriginalPath(m))
	isDump := !anonymous && dumpName.MatchString(name)
	if name == "libjvm.so" {
		if p.isJVM = true; p.jit != nil && !p.jit.closed {
			p.jit.files[0].rewritten = true
		}
	}
	generates := isDump || anonymous && !slices.Contains(kernelPages, m.Path) || nodeName.MatchString(name)
	if r.jit.sider == nil || !generates {
		return isDump
	}
	if p.jit == nil {
		r.startJIT(p, m.TID, &jit.Table{})
	}
	j, file := p.jit, space.OriginalPath(m)
	if isDump && !slices.Contains(j.dumps, file) && (!j.closed || j.side.Now == nil) {
		clock := func(stamp time.Duration) (time.Duration, bool) { return r.jit.clock(stamp - j.side.ClockAhead) }
		j.files = append(j.files, &jitFile{path: file, newParser: func() jit.Parser { return j.table.DumpParser(clock) }})
		j.dumps, j.closed = append(j.dumps, file), false
		r.pollJIT(j, false)
	}
	return isDump
}

// endJIT reads the last of a process's files, and lets them go.
func (r *Recorder) endJIT(p *liveProcess) {
	if p.jit != nil {
		r.pollJIT(p.jit, true)
	}
}

// spaceFor returns the space in which to walk a snapshot.
func (r *Recorder) spaceFor(p *liveProcess, s *event.Snapshot) unwind.Space {
	j, space := p.jit, &r.jit.space
	if space.process = j; j == nil {
		return &p.space
	}
	space.when = jit.At(s.Taken)
	if s.Taken == 0 {
		space.when = jit.Span{From: r.origin + r.profile.Meta.Duration, To: j.now().To}
	}
	if j.polled < space.when.To {
		r.pollJIT(j, false)
	}
	space.Space, space.arch, space.regions, space.pageLen = &p.space, s.Arch, space.regions[:0], -1
	return space
}

// encodeGenerated returns the frame for generated code. A binary's own symbols stand in for an announcement.
func (r *Recorder) encodeGenerated(f *unwind.Frame) (frame event.Frame, ok bool) {
	g := &r.jit
	j, when := g.space.process, g.space.when
	key := placeKey{j, f.Address, j.table.Find(f.Address, when), j.table.Era(when.To)}
	if key.code == nil && f.Region.Owner != nil {
		return frame, false
	}
	if key.code == nil && j.table.Disputed(f.Address, when) {
		r.Note(noteDisputed)
		return r.codes.named(jitCode, profile.CategoryOther), true
	}
	p := g.numbers[key]
	if p == nil {
		if g.last++; g.last == 1 {
			g.code = r.codes.add(code{generated: true})
		}
		p = &place{key, g.last, when}
		g.numbers[key], g.places[p.number] = p, p
	}
	p.seen = jit.Span{From: min(p.seen.From, when.From), To: max(p.seen.To, when.To)}
	return event.Frame{Code: g.code, Address: p.number}, true
}

// placeFrame returns a place's row in the profile, under the name that a journal would keep.
func (r *Recorder) placeFrame(number addr.Rel) profile.FrameID {
	p := r.jit.places[number]
	if p == nil {
		return r.builder.Label(jitCode, profile.CategoryOther)
	}
	fn, frame := describeCode(r.profile, p.code, p.address)
	frame.Func, frame.Address = r.builder.Func(fn), number
	return r.builder.Frame(frame)
}

func describeCode(p *profile.Profile, code *jit.Code, a addr.Runtime) (profile.Func, profile.Frame) {
	if code == nil {
		return profile.Func{Name: jitCode, Lib: profile.None}, profile.Frame{Symbol: profile.None, Category: profile.CategoryOther}
	}
	f := jit.Describe(code.Name)
	frame := profile.Frame{Symbol: profile.None, Category: p.Category(f.Category, "")}
	f.File = cmp.Or(f.File, code.File())
	if file, line := code.Line(a); path.Base(file) == path.Base(f.File) { // or else it was inlined from elsewhere
		frame.Line = line
	}
	return profile.Func{Name: f.Name, Lib: profile.None, File: f.File, JS: f.JS, Line: f.Line, Column: f.Column}, frame
}

// placeOf returns the place that a frame of p stands for, or nil.
func (g *generated) placeOf(p *profile.Profile, frame *profile.Frame) *place {
	if frame.Pushed || p.Funcs[frame.Func].Lib != profile.None {
		return nil
	}
	return g.places[frame.Address]
}

// readGenerated polls every process.
func (r *Recorder) readGenerated(last bool) {
	for _, j := range r.jit.processes {
		r.pollJIT(j, last)
	}
}

// nameGenerated names the places in to's profile for good.
func (r *Recorder) nameGenerated(to *Recorder) {
	if len(r.jit.places) == 0 {
		return
	}
	p := to.profile
	for i := range p.Frames {
		place := r.jit.placeOf(p, &p.Frames[i])
		if place == nil {
			continue
		}
		table := place.process.table
		code := table.Find(place.address, place.seen)
		if code == nil && table.Disputed(place.address, place.seen) {
			to.Note(noteDisputed)
		} else if code == nil {
			to.Note(noteUnnamed)
		}
		fn, frame := describeCode(p, code, place.address)
		frame.Func = profile.FuncID(len(p.Funcs))
		p.Funcs, p.Frames[i] = append(p.Funcs, fn), frame
	}
	p.MergeEqualRows()
}

// dropBefore forgets the places, code and processes that p, once trimmed, has no use for. from is on the source's clock.
func (g *generated) dropBefore(p *profile.Profile, from time.Duration) {
	used := map[*place]bool{}
	for i := range p.Frames {
		used[g.placeOf(p, &p.Frames[i])] = true
	}
	stale := func(p *place) bool { return !used[p] && p.seen.To < from }
	maps.DeleteFunc(g.numbers, func(_ placeKey, p *place) bool { return stale(p) })
	maps.DeleteFunc(g.places, func(_ addr.Rel, p *place) bool { return stale(p) })
	kept := map[*profile.Process]bool{}
	for _, process := range p.Processes {
		kept[process] = true
	}
	g.processes = slices.DeleteFunc(g.processes, func(j *jitProcess) bool { return j.closed && !kept[j.Process] })

	needed := map[*jit.Table]time.Duration{} // since when, by children
	for _, j := range g.processes {
		if j.closed && j.End == profile.Alive { // it has gone on to another program
			continue
		}
		for parent, forked := range j.table.Ancestors {
			needed[parent] = min(cmp.Or(needed[parent], from), forked)
		}
	}
	for _, j := range g.processes {
		j.table.DropBefore(from)
		j.table.Compact(cmp.Or(needed[j.table], from))
		if len(j.modules) > maxGeneratedModules {
			clear(j.modules)
		}
	}
}

// JITSnapshot takes a perf map that lists all the code that a process had at a time on the source's clock.
// It names samples from before as well as after. Call it on the recorder's goroutine, or before Finish.
func (r *Recorder) JITSnapshot(pid int, at time.Duration, perfMap []byte) {
	for _, j := range slices.Backward(r.jit.processes) {
		if j.PID == pid && r.origin+j.Start <= at {
			if !j.closed {
				j.files[0].supplied = at
			}
			r.noteSkipped(fmt.Sprintf("The perf map of process %d", pid), j.table.AddSnapshot(at, perfMap))
			return
		}
	}
}
