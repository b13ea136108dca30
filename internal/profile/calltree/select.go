package calltree

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

// Kind is a kind of time.
type Kind uint8

// The kinds. Waiting for a CPU counts towards Wall alone.
const (
	CPU Kind = iota
	Blocked
	Wall
)

// KindNames are by Kind, as flags, queries and pprof's sample types spell them.
var KindNames = []string{"cpu", "blocked", "wall"}

func (k Kind) String() string { return KindNames[k] }

// Prose returns the name as a sentence has it.
func (k Kind) Prose() string { return strings.Replace(k.String(), "cpu", "CPU", 1) }

func (k Kind) includes(state profile.State) bool {
	return k == Wall || (k == CPU && state == profile.Running) || (k == Blocked && state == profile.Blocked)
}

// DefaultKind returns the Kind to show of a measure: Blocked if it is of waits alone, as the delay of Go's locks is.
func DefaultKind(p *profile.Profile, id profile.MeasureID) (kind Kind) {
	if p.Meta.Measures()[id].IsThreadTime() {
		return CPU
	}
	for t := range p.Threads() {
		if states := t.SamplesOf(id).State; slices.Contains(states, profile.Running) {
			return CPU
		} else if len(states) > 0 {
			kind = Blocked
		}
	}
	return kind
}

// Selection picks samples. The zero Selection picks all of the first measure, or its CPU time if it is time.
type Selection struct {
	Measure profile.MeasureID
	Kind    Kind
	// Threads and Through keep everything if they are nil.
	Threads map[*profile.Thread]bool
	Through []FunctionID // keep stacks that pass through any of these
	// A sample that straddles From or To counts with the part inside. Zero leaves that end open.
	From, To time.Duration
	// During, unless it is nil, keeps only the time inside its spans.
	During During
}

// Result is the sum of what a Selection picked.
type Result struct {
	*Index
	Selection Selection
	Measure   profile.Measure

	Total              profile.Amount
	Samples            int
	Processes, Threads int // those with samples
	// What the selected threads did in the selected range and stacks, whatever the Kind.
	Running, Blocked, Runnable profile.Amount

	keep        []bool           // by profile.StackID+1; nil keeps all
	stackSelf   []profile.Amount // by profile.StackID
	self, total []profile.Amount // by PathID
	endingPaths int              // at least the number of those with self time
}

// Select sums the samples that s picks.
func (x *Index) Select(s Selection) *Result {
	r := &Result{
		Index:       x,
		Selection:   s,
		Measure:     x.Profile.Meta.Measures()[s.Measure],
		endingPaths: 1, // that of no stack
		keep:        x.stacksThrough(s.Through),
		stackSelf:   make([]profile.Amount, len(x.pathOf)),
		self:        make([]profile.Amount, len(x.function)),
	}
	for _, process := range x.Profile.Processes {
		before := r.Samples
		for _, thread := range process.Threads {
			r.addThread(thread)
		}
		if r.Samples > before {
			r.Processes++
		}
	}
	for stack, weight := range r.stackSelf {
		if weight != 0 {
			r.self[x.pathOf[stack]] += weight
			r.endingPaths++
		}
	}
	r.total = totals(x.paths, r.self)
	return r
}

func (r *Result) addThread(thread *profile.Thread) {
	before, samples := r.Samples, thread.SamplesOf(r.Selection.Measure)
	for i, weight := range r.weights(thread) {
		state := samples.State[i]
		switch state {
		case profile.Running:
			r.Running += weight
		case profile.Blocked:
			r.Blocked += weight
		case profile.Runnable:
			r.Runnable += weight
		}
		if !r.Selection.Kind.includes(state) {
			continue
		}
		r.Samples++
		r.Total += weight
		if stack := samples.Stack[i]; stack == none {
			r.self[noStackPath] += weight
		} else {
			r.stackSelf[stack] += weight
		}
	}
	if r.Samples > before && thread.Name != profile.RestThread {
		r.Threads++
	}
}

// weights yields the row and clipped weight of each selected sample of a thread, whatever its state.
func (r *Result) weights(thread *profile.Thread) iter.Seq2[int, profile.Amount] {
	return func(yield func(int, profile.Amount) bool) {
		s, samples := &r.Selection, thread.SamplesOf(r.Selection.Measure)
		if s.Threads != nil && !s.Threads[thread] {
			return
		}
		isTime := r.Measure.IsTime()
		spans := s.spans(thread)
		for i, end := range samples.Time {
			weight := samples.Weight[i]
			start := end - time.Duration(weight)
			switch {
			case isTime && s.During == nil && start >= s.From && (s.To == 0 || end <= s.To): // most are whole
			case isTime:
				weight = profile.Amount(s.overlap(spans, start, end))
			case s.overlap(spans, end-1, end) <= 0: // a count has no length to cut
				continue
			}
			if weight <= 0 || (r.keep != nil && !r.keep[samples.Stack[i]+1]) {
				continue
			}
			if !yield(i, weight) {
				return
			}
		}
	}
}

// Rows yields the row and clipped weight of each sample that s picks in a thread of p, whatever Kind and Through say.
func (s Selection) Rows(p *profile.Profile, thread *profile.Thread) iter.Seq2[int, profile.Amount] {
	return (&Result{Selection: s, Measure: p.Meta.Measures()[s.Measure]}).weights(thread)
}

// overlap returns how much of a stretch of time is selected.
func (s *Selection) overlap(spans []stretch, start, end time.Duration) time.Duration {
	if s.From != 0 {
		start = max(start, s.From)
	}
	if s.To != 0 {
		end = min(end, s.To)
	}
	if end <= start {
		return 0
	}
	return covered(spans, start, end)
}

// ThreadPaths yields the path and weight of each selected sample of one thread.
// Its cost does not depend on the profile's tables, so it suits thousands of threads.
func (r *Result) ThreadPaths(thread *profile.Thread) iter.Seq2[PathID, profile.Amount] {
	return func(yield func(PathID, profile.Amount) bool) {
		samples := thread.SamplesOf(r.Selection.Measure)
		for i, weight := range r.weights(thread) {
			if r.Selection.Kind.includes(samples.State[i]) && !yield(r.StackPath(samples.Stack[i]), weight) {
				return
			}
		}
	}
}

// ThreadRows is ThreadPaths with each sample's row in place of its path.
func (r *Result) ThreadRows(thread *profile.Thread) iter.Seq2[int, profile.Amount] {
	return func(yield func(int, profile.Amount) bool) {
		states := thread.SamplesOf(r.Selection.Measure).State
		for i, weight := range r.weights(thread) {
			if r.Selection.Kind.includes(states[i]) && !yield(i, weight) {
				return
			}
		}
	}
}

// Paths yields each path that samples end in, with their time.
func (r *Result) Paths() iter.Seq2[PathID, profile.Amount] {
	return func(yield func(PathID, profile.Amount) bool) {
		for path, self := range r.self {
			if self > 0 && !yield(PathID(path), self) {
				return
			}
		}
	}
}

func (x *Index) stacksThrough(functions []FunctionID) []bool {
	if functions == nil && !x.dropsStacks {
		return nil
	}
	through, keep := x.pathsThrough(functions), make([]bool, len(x.pathOf)+1)
	for i := range keep {
		path := x.StackPath(profile.StackID(i - 1))
		keep[i] = path != none && (through == nil || through[path])
	}
	return keep
}

func (x *Index) pathsThrough(functions []FunctionID) []bool {
	if functions == nil {
		return nil
	}
	wanted := make([]bool, len(x.Functions))
	for _, f := range functions {
		wanted[f] = true
	}
	through := make([]bool, len(x.function))
	for path, caller := range x.paths.parent {
		through[path] = wanted[x.function[path]] || (caller != none && through[caller])
	}
	return through
}
