package calltree

import (
	"sort"

	"github.com/skink-profiler/skink/internal/profile"
)

// InvertedTree returns the tree that leads from the innermost functions to
// their callers. Only its roots have self time.
//
// The whole tree can be quadratic in the number of paths, so it is never built.
// With the paths sorted from the inside out, as in a suffix array, each node
// is a range of them, and binary searches find its children.
func (r *Result) InvertedTree() Tree {
	t := &invertedTree{Index: r.Index, inversion: r.lazyInversion(), before: make([]profile.Amount, 1, r.endingPaths+1)}
	t.ends = make([]int32, 0, r.endingPaths)
	for _, path := range t.insideOut {
		if self := r.self[path]; self > 0 {
			t.before = append(t.before, t.before[len(t.ends)]+self)
			t.ends = append(t.ends, path)
		}
	}
	return t
}

type invertedTree struct {
	*Index
	*inversion
	ends   []int32          // the paths that have self time, inside out
	before []profile.Amount // the self time of ends[:i]
}

// span is a range of ends whose innermost functions are the same, to a depth of shared.
type span struct {
	start, end int
	shared     int32
}

func (t *invertedTree) Roots() []Node {
	roots := t.split(span{0, len(t.ends), 0})
	for i := range roots {
		roots[i].Self = roots[i].Total
	}
	return roots
}

func (t *invertedTree) Children(n Node) []Node { return t.split(n.ends) }

func (t *invertedTree) ChildrenOf(id int64) ([]Node, bool) {
	shared := int32(id & (1<<depthBits - 1))
	if id < 0 || id>>depthBits >= int64(len(t.ends)) || shared == 0 || t.depth[t.ends[id>>depthBits]] < shared-1 {
		return nil, false
	}
	start := int(id >> depthBits)
	length := sort.Search(len(t.ends)-start, func(i int) bool {
		a, b := t.ends[start], t.ends[start+i]
		for range shared {
			if b == none || t.function[a] != t.function[b] {
				return true
			}
			a, b = t.paths.parent[a], t.paths.parent[b]
		}
		return false
	})
	return t.split(span{start, start + length, shared}), true
}

// split divides s by the function that comes after the shared ones.
func (t *invertedTree) split(s span) []Node {
	next := func(i int) FunctionID { return t.function[t.caller(t.ends[i], s.shared)] }
	start := s.start
	if start < s.end && t.depth[t.ends[start]] < s.shared {
		start++ // only one path can stop here, and it sorts first
	}
	var nodes []Node
	for start < s.end {
		// Most children are narrow, and a search that starts near by stays in the processor's cache.
		function, reach := next(start), 1
		for start+reach < s.end && next(start+reach) == function {
			reach *= 2
		}
		from := start + reach/2 + 1
		end := from + sort.Search(min(start+reach, s.end)-from, func(i int) bool { return next(from+i) != function })
		nodes = append(nodes, Node{
			Function: function,
			Times:    Times{Total: t.before[end] - t.before[start]},
			Inlined:  t.Functions[function].Inlined,
			Leaf:     t.depth[t.ends[end-1]] == s.shared,
			ends:     span{start, end, s.shared + 1},
		})
		start = end
	}
	return t.sorted(nodes)
}

// caller returns the path that is n calls shorter, in O(log n) steps.
func (t *invertedTree) caller(path, n int32) int32 {
	for want := t.depth[path] - n; t.depth[path] > want; {
		if far := t.skip[path]; t.depth[far] >= want {
			path = far
		} else {
			path = t.paths.parent[path]
		}
	}
	return path
}

// inversion is the part of an inverted tree that all selections share.
type inversion struct {
	insideOut []int32 // all paths, sorted by their innermost function, then its caller, and so on
	depth     []int32 // by path; 0 at a root
	skip      []int32 // by path: an ancestor, at the distances of a skew-binary list
}

func (x *Index) invert() *inversion {
	n := len(x.function)
	depth, skip := make([]int32, n), make([]int32, n)
	for path, parent := range x.paths.parent {
		if parent == none {
			skip[path] = int32(path)
			continue
		}
		depth[path], skip[path] = depth[parent]+1, parent
		if far := skip[parent]; depth[parent]-depth[far] == depth[far]-depth[skip[far]] {
			skip[path] = skip[far]
		}
	}
	return &inversion{x.sortInsideOut(), depth, skip}
}

// sortInsideOut sorts the paths by prefix doubling. Each round takes linear
// time and doubles the number of functions that the ranks tell apart.
func (x *Index) sortInsideOut() []int32 {
	n := len(x.function)
	var (
		order, scratch = make([]int32, n), make([]int32, n)
		rank, farRank  = make([]int32, n), make([]int32, n) // 0 stands for "past the root"
		far            = append([]int32(nil), x.paths.parent...)
		counts         = make([]int32, max(n, len(x.Functions))+2)
	)
	for path, function := range x.function {
		order[path], rank[path] = int32(path), int32(function)+1
	}
	for {
		// Backwards, so that far[caller] is still that of this round.
		for path := n - 1; path >= 0; path-- {
			farRank[path] = 0
			if caller := far[path]; caller != none {
				farRank[path], far[path] = rank[caller], far[caller]
			}
		}
		countingSort(scratch, order, farRank, counts)
		countingSort(order, scratch, rank, counts)

		var ranks int32
		var last [2]int32
		for _, path := range order {
			if key := [2]int32{rank[path], farRank[path]}; key != last {
				ranks, last = ranks+1, key
			}
			rank[path] = ranks
		}
		if int(ranks) == n { // certain to come, since no two paths are equal
			return order
		}
	}
}

// countingSort copies from into to, stably sorted by key.
func countingSort(to, from, key, counts []int32) {
	clear(counts)
	for _, k := range key {
		counts[k+1]++
	}
	for k := 1; k < len(counts); k++ {
		counts[k] += counts[k-1]
	}
	for _, row := range from {
		to[counts[key[row]]] = row
		counts[key[row]]++
	}
}

// PrepareInversion does now the work that the first InvertedTree would do for all.
func (x *Index) PrepareInversion() { x.lazyInversion() }
