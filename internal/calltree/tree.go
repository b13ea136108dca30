package calltree

import (
	"cmp"
	"slices"
)

// Node is a function at one place in a Tree.
type Node struct {
	Function FunctionID
	Times
	Inlined bool // at this place of a call tree; everywhere, for an inverted tree

	path PathID // in a call tree
	ends span   // in an inverted tree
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

func (x *Index) sorted(nodes []Node) []Node {
	slices.SortFunc(nodes, func(a, b Node) int {
		if a.Total != b.Total {
			return cmp.Compare(b.Total, a.Total)
		}
		return x.compareNames(a.Function, b.Function)
	})
	return nodes
}
