package diff

import (
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

const (
	// leastShare is the part of all the time before that a function must gain to be a regression.
	leastShare = 0.005
	// Time has moved, as in a renaming, if other functions lost this much of what was gained.
	movedShare = 0.9
	// reachChance, taken up or down, leaves one chance in ten above.
	reachChance = 0.2
	// To pass, the total must be known to lie below twice the limit, or below a small limit plus leastSlack.
	leastSlack = 0.03
)

// Outcome is a gate's answer. A larger one overrules a smaller one.
type Outcome uint8

// The outcomes.
const (
	Pass Outcome = iota
	CannotTell
	Regression
)

// Cause is what decided an Outcome other than Pass.
type Cause uint8

// The causes.
const (
	FunctionsGrew Cause = iota + 1
	TotalGrew
	WaitsGrew
	TotalUncertain // it stayed within the limit, but noise may hide a growth well past it
)

// Gate says what counts as a regression.
type Gate struct {
	Limit float64 // the fraction by which an amount may grow
	// Waits also fails a program that holds itself up for longer. It needs the CPU time of whole recordings.
	Waits bool
}

// Verdict is what a Gate makes of a Comparison.
type Verdict struct {
	Gate
	Outcome   Outcome
	Cause     Cause
	Functions []*Function    // with FunctionsGrew, those that did
	Amount    profile.Amount // with WaitsGrew, by how much; with TotalUncertain, how much the total may have grown
}

// Judge returns the worst of what the functions, the total and the waits show.
func (g Gate) Judge(c *Comparison) Verdict {
	worst := Verdict{}
	for _, v := range []Verdict{g.judgeFunctions(c), g.judgeTotal(c), g.judgeWaits(c)} {
		if v.Outcome > worst.Outcome {
			worst = v
		}
	}
	worst.Gate = g
	return worst
}

func (g Gate) exceededBy(change Change) bool {
	return float64(change.Delta) > g.Limit*float64(change.Before)
}

// proves reports whether neither noise nor the machine can explain a growth.
func (c *Comparison) proves(change Change) bool {
	return float64(change.Delta-change.Margin) > c.drift(change)
}

func (g Gate) judgeFunctions(c *Comparison) Verdict {
	var gained, lost profile.Amount
	for _, f := range c.Functions {
		if f.Self.Delta.Abs() > f.Self.likely {
			gained, lost = gained+max(f.Self.Delta, 0), lost-min(f.Self.Delta, 0)
		}
	}
	judge := func(change Change) Outcome {
		moved := float64(lost) >= movedShare*float64(max(gained, change.Delta))
		switch {
		case moved || change.Delta <= change.likely || !g.exceededBy(change) || float64(change.Delta) < leastShare*float64(c.Total.Before):
			return Pass
		case c.proves(change):
			return Regression
		}
		return CannotTell
	}
	v := Verdict{Cause: FunctionsGrew}
	for _, f := range c.Functions {
		switch outcome := max(judge(f.Self), judge(f.Total)); {
		case outcome > v.Outcome:
			v.Outcome, v.Functions = outcome, []*Function{f}
		case outcome == v.Outcome && outcome != Pass:
			v.Functions = append(v.Functions, f)
		}
	}
	return v
}

func (g Gate) judgeTotal(c *Comparison) Verdict {
	switch most := c.Total.Delta + c.Total.reach; {
	case g.exceededBy(c.Total) && c.proves(c.Total):
		return Verdict{Outcome: Regression, Cause: TotalGrew}
	case g.exceededBy(c.Total):
		return Verdict{Outcome: CannotTell, Cause: TotalGrew}
	case float64(most) > (g.Limit+max(g.Limit, leastSlack))*float64(c.Total.Before):
		return Verdict{Outcome: CannotTell, Cause: TotalUncertain, Amount: most}
	}
	return Verdict{}
}

// judgeWaits needs both the blocked time and the elapsed time to grow: one more idle thread adds only to the first.
// Waiting for a CPU is the machine's doing, so it is left out of the elapsed time.
func (g Gate) judgeWaits(c *Comparison) Verdict {
	runs := slices.Concat(c.Before, c.After)
	if !g.Waits || slices.ContainsFunc(runs, func(r *calltree.Result) bool { return !isRecordedCPUTime(r) }) {
		return Verdict{}
	}
	var blocked, elapsed []estimate
	for _, r := range runs {
		blocked = append(blocked, estimate{amount: float64(r.Blocked)})
		elapsed = append(elapsed, estimate{amount: float64(r.Profile.Meta.Duration) - float64(r.Runnable)})
	}
	n := len(c.Before)
	growth := min(mean(blocked[n:])-mean(blocked[:n]), mean(elapsed[n:])-mean(elapsed[:n]))
	length := float64(c.Before.Mean(func(r *calltree.Result) profile.Amount {
		return min(profile.Amount(r.Profile.Meta.Duration), r.Running+r.Blocked)
	}))
	if growth <= max(g.Limit, leastShare)*length {
		return Verdict{}
	}
	v := Verdict{Outcome: CannotTell, Cause: WaitsGrew, Amount: profile.Amount(growth)}
	if c.Measured() {
		switch b, e := c.meanChange(blocked, falseAlarms/2, 0), c.meanChange(elapsed, falseAlarms/2, 0); {
		case b.Significant() && e.Significant():
			v.Outcome = Regression
		case (b.Delta <= b.likely || e.Delta <= e.likely) && growth <= Defaults.MaxDrift*length:
			return Verdict{}
		}
	}
	return v
}

func isRecordedCPUTime(r *calltree.Result) bool {
	return r.Selection.Kind == calltree.CPU && r.Measure.IsThreadTime() && !r.Profile.Meta.Summed()
}
