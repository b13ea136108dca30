package calltree

import (
	"cmp"
	"slices"
	"time"
)

// Node is a function at one place in a Tree.
type Node struct {
	Function FunctionID
	Times
	Inlined bool // in every stack that the node stands for

	path   PathID  // in a call tree
	climbs []climb // in an inverted tree
}

// Tree hands out nodes on demand, heaviest first. Nodes without time are left out.
type Tree interface {
	Roots() []Node
	Children(Node) []Node
}

// CallTree returns the tree that leads from the outermost functions to their callees.
func (r *Result) CallTree() Tree { return callTree{r} }

type callTree struct{ *Result }

func (t callTree) Roots() []Node          { return t.siblings(t.paths.firstRoot) }
func (t callTree) Children(n Node) []Node { return t.siblings(t.paths.firstChild[n.path]) }

func (t callTree) siblings(first int32) []Node {
	var nodes []Node
	for path := first; path != none; path = t.paths.nextSibling[path] {
		if t.total[path] > 0 {
			times := Times{t.self[path], t.total[path]}
			nodes = append(nodes, Node{Function: t.function[path], Times: times, Inlined: t.inlined[path], path: PathID(path)})
		}
	}
	return t.sorted(nodes)
}

// InvertedTree returns the tree that leads from the innermost functions to
// their callers. Only its roots have self time.
//
// The whole tree can be quadratic in the number of stacks, so it is never
// built: a node's children cost one step for each path that it stands for.
func (r *Result) InvertedTree() Tree { return invertedTree{r} }

type invertedTree struct{ *Result }

// climb is the self time of one path, on its way up to that path's root.
type climb struct {
	at   PathID
	time time.Duration
}

func (t invertedTree) Roots() []Node {
	var climbs []climb
	for path, self := range t.Paths() {
		climbs = append(climbs, climb{path, self})
	}
	roots := t.group(climbs)
	for i := range roots {
		roots[i].Self = roots[i].Total
	}
	return roots
}

func (t invertedTree) Children(n Node) []Node {
	climbs := make([]climb, 0, len(n.climbs))
	for _, c := range n.climbs {
		if caller := t.paths.parent[c.at]; caller != none {
			climbs = append(climbs, climb{PathID(caller), c.time})
		}
	}
	return t.group(climbs)
}

// group makes a node of the climbs that have reached each function.
func (t invertedTree) group(climbs []climb) []Node {
	var nodes []Node
	nodeOf := map[FunctionID]int{}
	for len(climbs) > 0 {
		// Long runs are the rule, above all in deep recursion, and need neither look-ups nor copies.
		function, run := t.function[climbs[0].at], 1
		for run < len(climbs) && t.function[climbs[run].at] == function {
			run++
		}
		i, ok := nodeOf[function]
		if ok {
			nodes[i].climbs = append(nodes[i].climbs, climbs[:run]...)
		} else {
			i, nodeOf[function] = len(nodes), len(nodes)
			nodes = append(nodes, Node{Function: function, Inlined: true, climbs: climbs[:run:run]})
		}
		n := &nodes[i]
		for _, c := range climbs[:run] {
			n.Total += c.time
			n.Inlined = n.Inlined && t.inlined[c.at]
		}
		climbs = climbs[run:]
	}
	return t.sorted(nodes)
}

func (x *Index) sorted(nodes []Node) []Node {
	slices.SortFunc(nodes, func(a, b Node) int {
		if a.Total != b.Total {
			return cmp.Compare(b.Total, a.Total)
		}
		return x.compareNames(a.Function, b.Function)
	})
	return nodes
}
