package diff

import (
	"math"
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

func byStart(a, b *calltree.Result) int { return a.Profile.Meta.Start.Compare(b.Profile.Meta.Start) }

func inOrder(runs Runs) Runs { return slices.SortedStableFunc(slices.Values(runs), byStart) }

// tookTurns reports whether each run has a partner on the other side, and both came before the next two.
func tookTurns(before, after Runs) bool {
	if len(before) != len(after) {
		return false
	}
	for i := 1; i < len(before); i++ {
		if byStart(before[i-1], after[i]) >= 0 || byStart(after[i-1], before[i]) >= 0 {
			return false
		}
	}
	return true
}

// compareRuns compares the means of several runs, as they are. Their scatter gives the margins.
func (c *Comparison) compareRuns(t *table) {
	c.Interleaved = tookTurns(c.Before, c.After)
	c.Total = c.meanChange(t.whole, falseAlarms/2, 0)
	c.Noise = max(c.options.Noise, math.Sqrt(2*pooledVariance(t.whole, len(c.Before)))/mean(t.whole))
	selfDoubt, totalDoubt := c.doubts(t)
	// Functions share the chance of a false alarm by size. A caller's time rises and falls with
	// that of its callees, so a deep stack gives noise hardly more chances than a shallow one.
	chance := falseAlarms / sum(t.whole)
	for _, f := range t.functions {
		if sum(f.total) > 0 {
			self := c.meanChange(f.self, chance*min(sum(f.self), sum(t.whole)/2), selfDoubt)
			total := c.meanChange(f.total, chance*min(sum(f.total), sum(t.whole)/2), totalDoubt)
			c.Functions = append(c.Functions, &Function{f.name, f.module, self, total})
		}
	}
}

// meanChange applies Student's t-test to the amounts of all runs, of which those of Before come first.
func (c *Comparison) meanChange(runs []estimate, chance, doubt float64) Change {
	if !slices.ContainsFunc(runs, func(e estimate) bool { return e.amount != 0 }) {
		return Change{}
	}
	n := len(c.Before)
	before, after := mean(runs[:n]), mean(runs[n:])
	ofMeans := 1/float64(n) + 1/float64(len(runs)-n)
	apart, paired := math.Sqrt(pooledVariance(runs, n)*ofMeans), math.Inf(1)
	if c.Interleaved {
		paired = math.Sqrt(pairedVariance(runs[:n], runs[n:]) / float64(n))
	}
	// A few runs can agree by luck, or because a sampler counts in whole periods.
	level, period := math.Abs(before+after)/2, float64(c.Before[0].Measure.Period)
	least := math.Sqrt((min(level, burst*period)*period + c.options.Noise*c.options.Noise*level*level/2) * ofMeans)
	bound := func(chance float64) float64 {
		measured := studentQuantile(chance, len(runs)-2) * apart
		if c.Interleaved { // partners share the machine's slow spells, but give half as many observations
			measured = min(measured, studentQuantile(chance, n-1)*paired)
		}
		return max(measured, normalQuantile(chance)*least)
	}
	chance = max(chance, leastChance)
	margin := bound(chance)
	return Change{
		Before: profile.Amount(math.Round(before)), After: profile.Amount(math.Round(after)), Delta: profile.Amount(math.Round(after) - math.Round(before)),
		Margin: c.margin(margin + doubt),
		likely: c.margin(min(margin, normalQuantile(chance)*max(apart, least)) + doubt),
		reach:  c.margin(bound(reachChance)),
	}
}

func sum(runs []estimate) (amount float64) {
	for _, e := range runs {
		amount += e.amount
	}
	return amount
}

func mean(runs []estimate) float64 { return sum(runs) / float64(len(runs)) }

// pooledVariance is that of a run around the mean of its side. The first n runs are one side.
func pooledVariance(runs []estimate, n int) (variance float64) {
	for _, side := range [][]estimate{runs[:n], runs[n:]} {
		centre := mean(side)
		for _, e := range side {
			variance += (e.amount - centre) * (e.amount - centre)
		}
	}
	return variance / float64(len(runs)-2)
}

// pairedVariance is that of the difference between a run and its partner.
func pairedVariance(before, after []estimate) (variance float64) {
	centre := mean(after) - mean(before)
	for i := range before {
		off := after[i].amount - before[i].amount - centre
		variance += off * off
	}
	return variance / float64(len(before)-1)
}
