package viewer

import (
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

// baselineMeasure returns what a measure is compared with, or None. The first measures may differ in name if both are time.
func (v *Viewer) baselineMeasure(id profile.MeasureID) profile.MeasureID {
	if v.baseline == nil {
		return profile.None
	}
	own := v.measures[id]
	return profile.MeasureID(slices.IndexFunc(v.baseline.measures, func(m measure) bool {
		return own.Comparable(m.Measure) && (m.Name == own.Name || id == 0 && m.id == 0)
	}))
}

// timesBefore returns the baseline's weight at the same path of names as each row of a flame graph.
func (v *Viewer) timesBefore(sel selection, path []calltree.FunctionID, rows []calltree.Row) []profile.Amount {
	r := v.baseline.result(v.baselineSelection(sel))
	tree, _ := calltree.Below(r.CallTree(), list(path, v.counterpart))
	byFunction := func(nodes []calltree.Node) map[calltree.FunctionID]calltree.Node {
		found := make(map[calltree.FunctionID]calltree.Node, len(nodes))
		for _, n := range nodes {
			found[n.Function] = n
		}
		return found
	}
	before := make([]profile.Amount, len(rows))
	children := map[int]map[calltree.FunctionID]calltree.Node{profile.None: byFunction(tree.Roots())} // by row
	for i, row := range rows {
		if n, ok := children[row.Parent][v.counterpart(row.Function)]; ok {
			before[i], children[i] = n.Total, byFunction(tree.Children(n))
		}
	}
	return before
}

// baselineSelection asks the baseline the same question.
func (v *Viewer) baselineSelection(sel selection) selection {
	sel.transforms = list(sel.transforms, func(t calltree.Transform) calltree.Transform {
		t.Function, t.Path = v.counterpart(t.Function), list(t.Path, v.counterpart)
		if t.Operation == calltree.CollapseLib {
			name := v.profile.Libs[t.Lib].Name
			t.Lib = profile.LibID(slices.IndexFunc(v.baseline.profile.Libs, func(l profile.Lib) bool { return l.Name == name }))
		}
		return t
	})
	if sel.Threads == nil || len(sel.Threads) == len(v.threads) {
		sel.Threads = nil
		return sel
	}
	// The nth thread of a name stands for the nth of that name, or for the one in its place if the name is new.
	namesakes, threads := map[string][]*profile.Thread{}, map[*profile.Thread]bool{}
	for _, thread := range v.baseline.threads {
		namesakes[thread.Name] = append(namesakes[thread.Name], thread)
	}
	for id, thread := range v.threads {
		if left, known := namesakes[thread.Name]; len(left) > 0 {
			threads[left[0]], namesakes[thread.Name] = threads[left[0]] || sel.Threads[thread], left[1:]
		} else if !known && sel.Threads[thread] && id < len(v.baseline.threads) {
			threads[v.baseline.threads[id]] = true
		}
	}
	sel.Threads = threads
	return sel
}

// counterpart returns the baseline's function of the same name, or None. Module and file decide between namesakes.
func (v *Viewer) counterpart(id calltree.FunctionID) calltree.FunctionID {
	f, best, bestScore := v.function(id), calltree.FunctionID(profile.None), -1
	for _, candidate := range v.baseline.functionsByName()[f.Name] {
		score, other := 0, v.baseline.function(candidate)
		if other.Module == f.Module {
			score += 2
		}
		if other.File == f.File {
			score++
		}
		if score > bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

func (s *subject) groupFunctions() map[string][]calltree.FunctionID {
	groups := map[string][]calltree.FunctionID{}
	for id, f := range s.plain.Functions {
		groups[f.Name] = append(groups[f.Name], calltree.FunctionID(id))
	}
	return groups
}
