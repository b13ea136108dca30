package calltree

import (
	"container/heap"
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
)

// Row is a node of a flattened Tree.
type Row struct {
	Function FunctionID
	Times
	Inlined bool
	Depth   int
	Parent  int // an earlier row, or profile.None
}

// Flatten lists the heaviest nodes of t, each followed by its subtree: at most
// limit of them unless that is 0, and none lighter than least. It also returns
// the number of branches that it cut off.
func Flatten(t Tree, limit int, least profile.Amount) (rows []Row, cut int) {
	var (
		picked   []Row          // a parent before its children, and siblings in order
		children = [][]int{nil} // by picked row+1, so the roots come first
		waiting  candidates
		offered  int
	)
	offer := func(nodes []Node, parent, depth int) {
		for _, n := range nodes {
			if n.Total < least {
				cut++
				continue
			}
			heap.Push(&waiting, &candidate{n, parent, depth, offered})
			offered++
		}
	}
	offer(t.Roots(), none, 0)
	for len(waiting) > 0 && (limit == 0 || len(picked) < limit) {
		c := heap.Pop(&waiting).(*candidate)
		id := len(picked)
		picked = append(picked, Row{c.Function, c.Times, c.Inlined, c.depth, c.parent})
		children = append(children, nil)
		children[c.parent+1] = append(children[c.parent+1], id)
		offer(t.Children(c.Node), id, c.depth+1)
	}

	rows = make([]Row, 0, len(picked))
	rowOf := make([]int, len(picked))
	slices.Reverse(children[0])
	for todo := children[0]; len(todo) > 0; {
		id := todo[len(todo)-1]
		row := picked[id]
		if row.Parent != none {
			row.Parent = rowOf[row.Parent]
		}
		rowOf[id] = len(rows)
		rows = append(rows, row)
		slices.Reverse(children[id+1])
		todo = append(todo[:len(todo)-1], children[id+1]...)
	}
	return rows, cut + len(waiting)
}

type candidate struct {
	Node
	parent, depth int
	order         int // breaks ties
}

// candidates is a heap with the heaviest on top.
type candidates []*candidate

func (h candidates) Len() int      { return len(h) }
func (h candidates) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *candidates) Push(c any)   { *h = append(*h, c.(*candidate)) }

func (h candidates) Less(i, j int) bool {
	return h[i].Total > h[j].Total || (h[i].Total == h[j].Total && h[i].order < h[j].order)
}

func (h *candidates) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return c
}
