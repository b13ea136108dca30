package diff

import (
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

// burst is how many samples in a row can land anywhere, from one stall. It sets the least variance.
const burst = 8

// estimate is a time in nanoseconds, with the variance that sampling gives it.
type estimate struct{ time, variance float64 }

func (e *estimate) add(other estimate) {
	e.time, e.variance = e.time+other.time, e.variance+other.variance
}

// function is all that has one stable name, with its estimates before and after.
type function struct {
	name, module string
	self, total  [2]estimate
}

type table struct {
	functions  []*function
	byName     map[string]*function
	sameBuilds map[string]bool
}

// measure fills in one side of each function.
func (t *table) measure(side int, r *calltree.Result) {
	of := make([]*function, len(r.Functions))
	for id, f := range r.Functions {
		name := stableName(r.Profile, f, t.sameBuilds)
		if of[id] = t.byName[name]; of[id] == nil {
			of[id] = &function{name: name}
			t.byName[name], t.functions = of[id], append(t.functions, of[id])
		}
		if f.Lib != profile.None {
			of[id].module = r.Profile.Libs[f.Lib].Name
		}
	}
	below := sumSamples(side, r, of)

	// A caller's path is an earlier row than its callees'.
	callees := make([][]calltree.PathID, len(below)+1) // by caller+1
	for path := calltree.PathID(len(below) - 1); path >= 0; path-- {
		if _, caller := r.Path(path); below[path].time > 0 {
			callees[caller+1] = append(callees[caller+1], path)
			if caller != profile.None {
				below[caller].add(below[path])
			}
		}
	}
	open := map[*function]int{} // so that recursion, and f under f.cold, count once
	for todo := callees[0]; len(todo) > 0; {
		path := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		id, _ := r.Path(max(path, ^path))
		if path < 0 { // its subtree is done
			open[of[id]]--
			continue
		}
		if open[of[id]]++; open[of[id]] == 1 {
			of[id].total[side].add(below[path])
		}
		todo = append(append(todo, ^path), callees[path+1]...)
	}

	interval := float64(r.Profile.Meta.Interval)
	for _, f := range t.functions {
		for _, e := range []*estimate{&f.self[side], &f.total[side]} {
			e.variance = max(e.variance, min(e.time, burst*interval)*interval)
		}
	}
}

// sumSamples adds up the functions' self times, and returns what each path adds to the totals of all on it.
//
// Samples come at a fixed pace, so only the ends of a stretch in one function are in doubt. Half the sum of the squared
// differences between neighbours says so: the squared weights, less the product of each two neighbours that both count.
// It is as large as for independent samples where calls are short, and far smaller where they are long.
func sumSamples(side int, r *calltree.Result, of []*function) (byPath []estimate) {
	for path := range r.Paths() {
		byPath = append(byPath, make([]estimate, int(path)+1-len(byPath))...)
	}
	meta := &r.Profile.Meta
	for _, process := range r.Profile.Processes {
		for _, thread := range process.Threads {
			var (
				last         *function
				lastPath     calltree.PathID
				lastDuration float64
			)
			for path, weight := range r.ThreadPaths(thread) {
				id, _ := r.Path(path)
				f, w := of[id], float64(weight)
				e := estimate{w, w * w}
				if meta.Summed() { // the order is lost, so take them as independent samples of one interval
					e.variance = w * float64(meta.Interval)
				} else if last != nil {
					if last == f {
						f.self[side].variance -= w * lastDuration
					}
					if shared := commonCaller(r.Index, path, lastPath); shared != profile.None {
						byPath[shared].variance -= w * lastDuration
					}
				}
				f.self[side].add(e)
				byPath[path].add(e)
				last, lastPath, lastDuration = f, path, w
			}
		}
	}
	return byPath
}

func commonCaller(x *calltree.Index, a, b calltree.PathID) calltree.PathID {
	for a != b && min(a, b) != profile.None {
		a, b = min(a, b), max(a, b)
		_, b = x.Path(b)
	}
	return min(a, b)
}
