package calltree

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
)

// Place is a source line, or an address where the line is unknown.
type Place struct {
	File    string
	Line    uint32
	Address addr.Rel // set only if Line is 0
}

// PlaceTimes is a Place's share of a Result.
type PlaceTimes struct {
	Place
	Times
}

// ByLine returns the places of one function that have any time: lines in the
// order of their files, then addresses.
func (r *Result) ByLine(function FunctionID) (places []PlaceTimes) {
	for place, times := range sumFrames(r, nil, func(frame *profile.Frame) (Place, bool) {
		place := Place{Address: frame.Address}
		if frame.Line != 0 {
			place = Place{File: r.Profile.Funcs[frame.Func].File, Line: frame.Line}
		}
		return place, r.functionOf[frame.Func] == function
	}) {
		places = append(places, PlaceTimes{place, times})
	}
	slices.SortFunc(places, func(a, b PlaceTimes) int {
		if (a.Line == 0) != (b.Line == 0) {
			return cmp.Compare(b.Line, a.Line)
		}
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Address, b.Address))
	})
	return places
}

// ByAddress returns the times of one function's addresses.
// An instruction's self time includes what was inlined into the function there.
func (r *Result) ByAddress(function FunctionID) map[addr.Rel]Times {
	return sumFrames(r, func(frame *profile.Frame) bool {
		return r.functionOf[frame.Func] != function && (frame.InlineDepth > 0 || frame.Pushed)
	}, func(frame *profile.Frame) (addr.Rel, bool) {
		return frame.Address, r.functionOf[frame.Func] == function
	})
}

// ByFile returns the times of the source files.
func (r *Result) ByFile() map[string]Times {
	return sumFrames(r, nil, func(frame *profile.Frame) (string, bool) {
		file := r.Profile.Funcs[frame.Func].File
		return file, file != ""
	})
}

// FramesOf returns a function's frames, whether they have time or not.
func (x *Index) FramesOf(function FunctionID) (frames []profile.Frame) {
	for _, frame := range x.Profile.Frames {
		if x.functionOf[frame.Func] == function {
			frames = append(frames, frame)
		}
	}
	return frames
}

// sumFrames sums time by the keys of the frames that have one.
// A frame that is hidden, or that skip picks, leaves its self time to its caller.
func sumFrames[Key comparable](r *Result, skip func(*profile.Frame) bool, keyOf func(*profile.Frame) (Key, bool)) map[Key]Times {
	p := r.Profile
	rows := map[Key]int32{} // from 1 on
	rowOf, callers := make([]int32, len(p.Stacks)), make([]int32, len(p.Stacks))
	self := slices.Clone(r.stackSelf)
	for id, stack := range slices.Backward(p.Stacks) {
		callers[id] = int32(stack.Caller)
		frame := &p.Frames[stack.Frame]
		if r.hides(stack) || slices.Contains(r.merged, r.functionOf[frame.Func]) || skip != nil && skip(frame) {
			if stack.Caller != none {
				self[stack.Caller] += self[id]
			}
			self[id] = 0
		} else if key, ok := keyOf(frame); ok && r.pathOf[id] != none {
			if rows[key] == 0 {
				rows[key] = int32(len(rows) + 1)
			}
			rowOf[id] = rows[key]
		}
	}

	stacks, times := newForest(callers), make([]Times, len(rows)+1)
	total := totals(stacks, self)
	for id, first := range firstOfKind(stacks, rowOf, len(times)) {
		times[rowOf[id]].Self += self[id]
		if first {
			times[rowOf[id]].Total += total[id]
		}
	}
	sums := make(map[Key]Times, len(rows))
	for key, row := range rows {
		if times[row].Total > 0 {
			sums[key] = times[row]
		}
	}
	return sums
}
