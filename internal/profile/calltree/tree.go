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
	Leaf    bool

	path PathID // in a call tree
	ends span   // in an inverted tree
}

// Tree hands out nodes on demand, heaviest first. Nodes without time are left out.
type Tree interface {
	Roots() []Node
	Children(Node) []Node
	// ChildrenOf is Children for the node with an ID, or reports that there is none.
	ChildrenOf(id int64) ([]Node, bool)
}

// depthBits hold the depth in the ID of an inverted tree's node.
const depthBits = 24

// ID names a node in all trees of the same selection and direction. It fits in a float64.
func (n Node) ID() int64 {
	if n.ends.shared > 0 {
		return int64(n.ends.start)<<depthBits | int64(n.ends.shared)
	}
	return int64(n.path)
}

// Below returns the tree under a path of functions, and the nodes on that path.
// If the tree lacks the path, there are fewer of them and nothing is below.
func Below(t Tree, path []FunctionID) (Tree, []Node) {
	var above []Node
	nodes := t.Roots()
	for _, function := range path {
		i := slices.IndexFunc(nodes, func(n Node) bool { return n.Function == function })
		if i < 0 {
			return subtree{t, nil}, above
		}
		above, nodes = append(above, nodes[i]), t.Children(nodes[i])
	}
	return subtree{t, nodes}, above
}

type subtree struct {
	Tree
	roots []Node
}

func (t subtree) Roots() []Node { return t.roots }

// CallTree returns the tree that leads from the outermost functions to their callees.
func (r *Result) CallTree() Tree { return callTree{r} }

type callTree struct{ *Result }

func (t callTree) Roots() []Node          { return t.siblings(t.paths.firstRoot) }
func (t callTree) Children(n Node) []Node { return t.siblings(t.paths.firstChild[n.path]) }

func (t callTree) ChildrenOf(id int64) ([]Node, bool) {
	if id < 0 || id >= int64(len(t.function)) {
		return nil, false
	}
	return t.Children(Node{path: PathID(id)}), true
}

func (t callTree) siblings(first int32) []Node {
	var nodes []Node
	for path := first; path != none; path = t.paths.nextSibling[path] {
		if t.total[path] > 0 {
			times := Times{t.self[path], t.total[path]}
			nodes = append(nodes, Node{Function: t.function[path], Times: times, Inlined: t.inlined[path], Leaf: times.Self == times.Total, path: PathID(path)})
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
