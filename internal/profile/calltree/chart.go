package calltree

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
)

// Box is a function that stays on a thread's stack from one column of a chart up to another.
type Box struct {
	Function          FunctionID
	Category          profile.Category
	Depth, Start, End int
}

// Busiest returns the selected thread with the most time, or nil if none has any.
func (r *Result) Busiest() (busiest *profile.Thread) {
	var most profile.Amount
	for thread := range r.Profile.Threads() {
		var sum profile.Amount
		for _, weight := range r.ThreadPaths(thread) {
			sum += weight
		}
		if sum > most {
			busiest, most = thread, sum
		}
	}
	return busiest
}

// Chart shows in each column a stack that the thread really had: that of the sample that fills most of it.
// It returns whole levels, from the roots to maxDepth or until it has maxBoxes.
func (r *Result) Chart(thread *profile.Thread, grid Grid, maxDepth, maxBoxes int) (boxes []Box) {
	shown, most := make([]PathID, grid.Columns), make([]float64, grid.Columns)
	samples := thread.SamplesOf(r.Selection.Measure)
	for i := range r.ThreadRows(thread) {
		for column, part := range grid.Spread(r.Measure, r.Profile.Meta.Interval, samples, i) {
			if part > most[column] {
				shown[column], most[column] = r.StackPath(samples.Stack[i]), part
			}
		}
	}
	stacks, known := make([][]int32, grid.Columns), map[PathID][]int32{}
	var stack []int32
	for column, innermost := range shown {
		if most[column] > 0 && known[innermost] == nil {
			stack = stack[:0]
			for path := int32(innermost); path != none; path = r.paths.parent[path] {
				stack = append(stack, path)
			}
			known[innermost] = slices.Clone(stack[max(len(stack)-maxDepth, 0):])
			slices.Reverse(known[innermost])
		}
		if most[column] > 0 {
			stacks[column] = known[innermost]
		}
	}
	categories := slices.Repeat([]profile.Category{profile.CategoryOther}, grid.Columns)
	for depth := 0; depth < maxDepth && len(boxes) < maxBoxes; depth++ {
		open := int32(none)
		for column, stack := range stacks {
			if depth >= len(stack) {
				open = none
				continue
			}
			function := r.function[stack[depth]]
			categories[column] = cmp.Or(r.Functions[function].Category, categories[column])
			if stack[depth] != open {
				open, boxes = stack[depth], append(boxes, Box{function, categories[column], depth, column, 0})
			}
			boxes[len(boxes)-1].End = column + 1
		}
	}
	return boxes
}
