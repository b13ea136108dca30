package diff

import (
	"cmp"
	"math"
	"slices"
)

const (
	minVoters    = 3    // with two, either may be the one that changed
	maxVoteError = 0.15 // a function that is sampled less well has no say in the common factor
	outlier      = 2.5  // standard deviations from the median, past which a function has changed

	minScatterVoters = 5
	maxScatterError  = 0.05
	medianDeviation  = 0.6745 // of a normal distribution, in standard deviations
)

// vote is the logarithm of the factor by which one function's self time changed.
type vote struct{ log, variance float64 }

// machine is what two runs differ in, with no change to the program.
type machine struct {
	known    bool
	factor   float64 // by which all functions changed alike
	variance float64 // of its logarithm
	noise    float64 // the relative standard deviation of each function's change on top of that
}

// estimateMachine takes the factor that most functions agree on. Each one that is well sampled has one vote
// for the median whatever its size, so a hot function cannot pass off its own growth as the machine's.
func estimateMachine(functions []*function, noise float64) machine {
	var votes []vote
	for _, f := range functions {
		before, after := f.self[0], f.self[1]
		v := vote{math.Log(after.amount / before.amount), before.variance/(before.amount*before.amount) + after.variance/(after.amount*after.amount)}
		if before.amount > 0 && after.amount > 0 && v.variance < maxVoteError*maxVoteError && !slices.Contains(unplaced, f.name) {
			votes = append(votes, v)
		}
	}
	if len(votes) < minVoters {
		return machine{factor: 1, noise: noise}
	}
	slices.SortFunc(votes, func(a, b vote) int { return cmp.Compare(a.log, b.log) })
	n, median := float64(len(votes)), votes[(len(votes)-1)/2].log
	// The scatter of a few functions is itself noisy, so it must be clearly the larger.
	if seen := scatter(votes, median); seen > noise*(1+3/math.Sqrt(n)) {
		noise = seen
	}
	variance := func(v vote) float64 { return v.variance + noise*noise + 1e-12 }
	var ofMedian, sum, weights float64
	for _, v := range votes {
		ofMedian += math.Pi / 2 * variance(v) / (n * n)
	}
	for _, v := range votes {
		if math.Abs(v.log-median) <= outlier*math.Sqrt(variance(v)+ofMedian) {
			sum, weights = sum+v.log/variance(v), weights+1/variance(v)
		}
	}
	return machine{true, math.Exp(sum / weights), 1 / weights, noise}
}

// scatter returns the noise that, with sampling, explains how far the typical function lies from the median.
func scatter(votes []vote, median float64) float64 {
	var excess []float64
	for _, v := range votes {
		if v.variance < maxScatterError*maxScatterError {
			deviation := (v.log - median) / medianDeviation
			excess = append(excess, deviation*deviation-v.variance)
		}
	}
	if len(excess) < minScatterVoters {
		return 0
	}
	slices.Sort(excess)
	return math.Sqrt(max(excess[len(excess)/2], 0))
}
