package calltree

import (
	"iter"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

// Grid cuts a stretch of time, which is not empty, into columns of equal width.
type Grid struct {
	From, To time.Duration
	Columns  int
}

// Position returns how many columns lie between From and a time.
func (g Grid) Position(at time.Duration) float64 {
	return (float64(at) - float64(g.From)) * float64(g.Columns) / float64(g.To-g.From)
}

// Column returns the column nearest to a time.
func (g Grid) Column(at time.Duration) int {
	return int(min(max(g.Position(at), 0), float64(g.Columns-1)))
}

// Edge returns when a column starts.
func (g Grid) Edge(column int) time.Duration {
	return g.From + time.Duration(float64(g.To-g.From)*float64(column)/float64(g.Columns))
}

// Spread yields the columns that a sample lies in, each with the sample's weight there, in column widths.
func (g Grid) Spread(m profile.Measure, interval time.Duration, samples *profile.Samples, row int) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		at := samples.Time[row]
		start, end := g.Position(at-m.Width(samples.Weight[row], interval)), g.Position(at)
		if !m.IsTime() { // a count has no length
			if at > g.From && at <= g.To {
				yield(g.Column(at-1), end-start)
			}
			return
		}
		for start, end = max(start, 0), min(end, float64(g.Columns)); start < end; {
			column := int(start)
			next := min(float64(column+1), end)
			if !yield(column, next-start) {
				return
			}
			start = next
		}
	}
}
