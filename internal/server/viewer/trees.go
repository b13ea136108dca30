package viewer

import (
	"slices"
	"strconv"

	"github.com/skink-profiler/skink/internal/profile/calltree"
)

const (
	// maxHottestDepth is how far the hottest path is followed unasked.
	maxHottestDepth = 500
	// maxPathNodes is shared among a path's levels. Each also gets the nodes up to its chosen one.
	maxPathNodes = 20_000
)

type treeNode struct {
	namedFunction
	times
	Node    int64 `json:"node"`
	Inlined bool  `json:"inlined"`
	Leaf    bool  `json:"leaf"`
}

func (r *result) node(n calltree.Node) treeNode {
	return treeNode{r.subject.function(n.Function), r.times(n.Times), n.ID(), n.Inlined, n.Leaf}
}

func (v *Viewer) selectTree(q *query) (*result, calltree.Tree) {
	r := v.result(v.selection(q))
	if q.choice("inverted", "0", "1") == 1 {
		return r, r.inverted()
	}
	return r, r.CallTree()
}

type treeReply struct {
	Total float64    `json:"total"`
	Count int        `json:"count"`
	Nodes []treeNode `json:"nodes"`
}

func (v *Viewer) tree(q *query) treeReply {
	r, tree := v.selectTree(q)
	var nodes []calltree.Node
	if text := q.values.Get("node"); text == "" {
		nodes = tree.Roots()
	} else {
		id, err := strconv.ParseInt(text, 10, 64)
		var exists bool
		if nodes, exists = tree.ChildrenOf(id); err != nil || !exists {
			q.fail("node", text, "a node of this tree")
		}
	}
	return treeReply{r.Measure.Number(r.Total), len(nodes), list(page(q, nodes), r.node)}
}

type level struct {
	Count  int        `json:"count"`
	Nodes  []treeNode `json:"nodes"`
	Chosen int        `json:"chosen"`
}

type pathReply struct {
	Total  float64 `json:"total"`
	Levels []level `json:"levels"`
}

func (v *Viewer) path(q *query) pathReply {
	wanted := v.functionIDs(q, "path", q.values.Get("path"), ".")
	r, tree := v.selectTree(q)
	depth := len(wanted)
	if depth == 0 {
		depth = maxHottestDepth
	}
	levels, nodes, left := []level{}, tree.Roots(), maxPathNodes
	for len(levels) < depth && (len(nodes) > 0 || len(levels) == 0) {
		chosen := slices.IndexFunc(nodes, func(n calltree.Node) bool { return len(wanted) == 0 || n.Function == wanted[len(levels)] })
		sent := max(min(len(nodes), defaultLimit, left), chosen+1)
		levels, left = append(levels, level{len(nodes), list(nodes[:sent], r.node), chosen}), left-sent
		if chosen < 0 {
			break
		}
		nodes = tree.Children(nodes[chosen])
	}
	return pathReply{r.Measure.Number(r.Total), levels}
}
