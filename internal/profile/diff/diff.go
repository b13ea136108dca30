// Package diff compares two profiles function by function, and tells changes from noise.
//
// It owns the matching of names across builds, and the statistics, which docs/reference/diff.md explains. It
// does no I/O.
package diff

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

const (
	// falseAlarms is the chance that noise alone passes any margin in a comparison.
	falseAlarms = 0.01
	// LeastShare is the part of the first profile's time that a function must gain to be a regression.
	LeastShare = 0.005
	// Time has moved, as in a renaming, if other functions lost this much of what was gained.
	movedShare = 0.9
)

// unplaced names the frames whose time belongs to functions unknown.
var unplaced = []string{"[unsampled]", "[short waits]", "[unseen waits]"}

// Options describe the machines, in fractions.
type Options struct {
	Noise    float64 // the least standard deviation of a function's change between two runs
	MaxDrift float64 // the most by which speed may scale all functions alike
}

// Defaults suit runs on one kind of machine.
var Defaults = Options{Noise: 0.015, MaxDrift: 0.25}

// Change is a function's self or total amount in both profiles.
type Change struct {
	Before, After profile.Amount
	Delta         profile.Amount // After at the first machine's speed, less Before
	Margin        profile.Amount // what noise can explain
}

// Significant reports whether noise cannot explain c.
func (c Change) Significant() bool { return c.Delta.Abs() > c.Margin }

// Function is all that has one name, whatever its module, file and clone suffix.
type Function struct {
	Name, Module string
	Self, Total  Change
}

// Significant reports whether either time changed beyond noise.
func (f *Function) Significant() bool { return f.Self.Significant() || f.Total.Significant() }

// Comparison is the result of Compare.
type Comparison struct {
	Before, After *calltree.Result
	// Common is the factor by which most functions changed, or 0 if that is unknown. Speed is the part of it that is taken out.
	Common, Speed float64
	Noise         float64     // as in Options, or more if the functions scatter more
	Functions     []*Function // significant self times first, then significant totals, each by falling size
}

// Compare matches the functions of two results, neither of which is empty.
func Compare(before, after *calltree.Result, o Options) (*Comparison, error) {
	if a, b := before.Measure, after.Measure; !a.Comparable(b) {
		return nil, fmt.Errorf("the first profile counts %s and the second %s; record both alike", a, b)
	}
	if a, b := before.Selection.Kind, after.Selection.Kind; a != b {
		return nil, fmt.Errorf("the first profile holds %s time and the second %s time; record both alike", a.Prose(), b.Prose())
	}
	t := table{rows: map[string]int32{}, sameBuilds: commonBuilds(before.Profile, after.Profile)}
	t.measure(0, before)
	t.measure(1, after)

	c := &Comparison{Before: before, After: after, Speed: 1}
	m := estimateMachine(t.functions, o.Noise)
	if c.Noise = m.noise; m.known {
		c.Common = m.factor
	}
	relative := m.noise * m.noise
	// Sleeps and counts do not follow the machine's speed.
	if before.Selection.Kind == calltree.CPU && before.Measure.IsTime() && o.MaxDrift > 0 {
		c.Speed, relative = min(max(m.factor, 1/(1+o.MaxDrift)), 1+o.MaxDrift), relative+m.variance
	}

	selfDoubt := t.unplacedTime(lostAny(before) || lostAny(after), c.Speed)
	totalDoubt := selfDoubt + math.Abs(float64(after.Incomplete())/c.Speed-float64(before.Incomplete()))
	var allSelf, allTotal float64
	for _, f := range t.functions {
		allSelf, allTotal = allSelf+f.self[0].amount+f.self[1].amount, allTotal+f.total[0].amount+f.total[1].amount
	}
	change := func(e [2]estimate, all, doubt float64) Change {
		if e[0].amount+e[1].amount == 0 {
			return Change{}
		}
		scaled := e[1].amount / c.Speed
		level := (e[0].amount + scaled) / 2
		deviation := math.Sqrt(e[0].variance + e[1].variance/(c.Speed*c.Speed) + relative*level*level)
		// Functions share the chance of a false alarm by size, so thousands of cold ones cost the hot ones nothing.
		chance := max(falseAlarms/2*(e[0].amount+e[1].amount)/all, 1e-15)
		margin := math.Sqrt2*math.Erfcinv(chance)*deviation + doubt
		if !before.Measure.IsTime() { // half an event shows, unlike half a nanosecond
			margin = math.Round(margin)
		}
		return Change{profile.Amount(e[0].amount), profile.Amount(math.Round(e[1].amount)), profile.Amount(scaled - e[0].amount), profile.Amount(min(margin, 1<<62))}
	}
	for _, f := range t.functions {
		if f.total[0].amount+f.total[1].amount > 0 {
			c.Functions = append(c.Functions, &Function{f.name, f.module, change(f.self, allSelf, selfDoubt), change(f.total, allTotal, totalDoubt)})
		}
	}
	slices.SortFunc(c.Functions, func(a, b *Function) int {
		rankA, sizeA := a.rank()
		rankB, sizeB := b.rank()
		return cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(sizeB, sizeA), cmp.Compare(a.Name, b.Name))
	})
	return c, nil
}

func (f *Function) rank() (group int, size profile.Amount) {
	switch {
	case f.Self.Significant():
		return 0, f.Self.Delta.Abs()
	case f.Total.Significant():
		return 1, f.Total.Delta.Abs()
	}
	return 2, f.Self.Delta.Abs()
}

func lostAny(r *calltree.Result) bool {
	for _, n := range r.Profile.Meta.Quality.Lost {
		if n > 0 {
			return true
		}
	}
	return false
}

// unplacedTime returns how much any function may seem to change because time has no stack.
// Losses come in stretches, and so can hit other functions in each run.
func (t *table) unplacedTime(lost bool, speed float64) float64 {
	var before, after float64
	for _, name := range unplaced {
		if row, ok := t.rows[name]; ok {
			f := t.functions[row]
			before, after = before+f.self[0].amount, after+f.self[1].amount/speed
		}
	}
	if lost {
		return max(before, after)
	}
	return math.Abs(after - before)
}

// Regressions returns the functions whose self or total time grew beyond noise, by more than a fraction
// of what it was before, and by LeastShare of the first profile. Time that only moved does not count.
func (c *Comparison) Regressions(above float64) (found []*Function) {
	var gained, lost profile.Amount
	for _, f := range c.Functions {
		if f.Self.Significant() {
			gained, lost = gained+max(f.Self.Delta, 0), lost-min(f.Self.Delta, 0)
		}
	}
	regressed := func(change Change) bool {
		delta := float64(change.Delta)
		return change.Significant() && delta > above*float64(change.Before) && delta >= LeastShare*float64(c.Before.Total) &&
			float64(lost) < movedShare*float64(max(gained, change.Delta))
	}
	for _, f := range c.Functions {
		if regressed(f.Self) || regressed(f.Total) {
			found = append(found, f)
		}
	}
	return found
}
