package calltree

import (
	"cmp"
	"slices"
	"time"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/profile"
)

// Times are how long something was innermost, and how long it was anywhere on
// the stack. Recursion counts once.
type Times struct {
	Self, Total time.Duration
}

// FunctionTimes is a Function's share of a Result.
type FunctionTimes struct {
	Function FunctionID
	Times
}

// ByFunction returns the functions that have any time, by falling self time.
func (r *Result) ByFunction() []FunctionTimes {
	all := make([]FunctionTimes, len(r.Functions))
	for path, function := range r.function {
		all[function].Function = function
		all[function].Self += r.self[path]
		if r.outermost[path] {
			all[function].Total += r.total[path]
		}
	}
	all = slices.DeleteFunc(all, func(f FunctionTimes) bool { return f.Total == 0 })
	slices.SortFunc(all, func(a, b FunctionTimes) int {
		if c := cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(b.Total, a.Total)); c != 0 {
			return c
		}
		return r.compareNames(a.Function, b.Function)
	})
	return all
}

func (x *Index) compareNames(a, b FunctionID) int {
	return cmp.Or(cmp.Compare(x.Functions[a].Name, x.Functions[b].Name), cmp.Compare(a, b))
}

// ByLib returns the times of each of the profile's Libs, by LibID.
func (r *Result) ByLib() []Times {
	times := make([]Times, len(r.Profile.Libs)+1) // labels go first, at None+1
	slots := make([]profile.LibID, len(r.function))
	for path, function := range r.function {
		slots[path] = r.Functions[function].Lib + 1
	}
	for path, first := range firstOfKind(r.paths, slots, len(times)) {
		times[slots[path]].Self += r.self[path]
		if first {
			times[slots[path]].Total += r.total[path]
		}
	}
	return times[1:]
}

// Incomplete returns the time in stacks whose walk stopped short.
func (r *Result) Incomplete() time.Duration {
	var sum time.Duration
	for root := r.paths.firstRoot; root != none; root = r.paths.nextSibling[root] {
		if r.Functions[r.function[root]].Name == profile.IncompleteStack {
			sum += r.total[root]
		}
	}
	return sum
}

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
func (r *Result) ByLine(function FunctionID) []PlaceTimes {
	p := r.Profile
	places := []PlaceTimes{{}} // the first stands for all other functions
	known := map[Place]int32{}
	placeOf := make([]int32, len(p.Stacks))
	callers := make([]int32, len(p.Stacks))
	self := slices.Clone(r.stackSelf)
	for id, stack := range slices.Backward(p.Stacks) {
		callers[id] = int32(stack.Caller)
		if r.hides(stack) {
			self[stack.Caller] += self[id]
			self[id] = 0
			continue
		}
		frame := &p.Frames[stack.Frame]
		if r.functionOf[frame.Func] != function {
			continue
		}
		place := Place{Address: frame.Address}
		if frame.Line != 0 {
			place = Place{File: p.Funcs[frame.Func].File, Line: frame.Line}
		}
		if known[place] == 0 {
			known[place] = int32(len(places))
			places = append(places, PlaceTimes{Place: place})
		}
		placeOf[id] = known[place]
	}

	stacks := newForest(callers)
	total := stacks.totals(self)
	for id, first := range firstOfKind(stacks, placeOf, len(places)) {
		places[placeOf[id]].Self += self[id]
		if first {
			places[placeOf[id]].Total += total[id]
		}
	}
	places = slices.DeleteFunc(places[1:], func(p PlaceTimes) bool { return p.Total == 0 })
	slices.SortFunc(places, func(a, b PlaceTimes) int {
		if (a.Line == 0) != (b.Line == 0) {
			return cmp.Compare(b.Line, a.Line)
		}
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Address, b.Address))
	})
	return places
}
