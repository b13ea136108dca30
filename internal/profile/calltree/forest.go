package calltree

import "slices"

// forest links rows whose parents are earlier rows, or none.
type forest struct {
	parent, firstChild, nextSibling []int32
	firstRoot                       int32
}

func newForest(parent []int32) forest {
	f := forest{parent, make([]int32, len(parent)), make([]int32, len(parent)), none}
	for row := range parent {
		f.firstChild[row] = none
	}
	for row := len(parent) - 1; row >= 0; row-- {
		head := &f.firstRoot
		if parent[row] != none {
			head = &f.firstChild[parent[row]]
		}
		f.nextSibling[row], *head = *head, int32(row)
	}
	return f
}

// totals adds to each row's own amount that of all rows below it.
func totals[N ~int64 | ~float64](f forest, self []N) []N {
	total := make([]N, len(self))
	for row := len(self) - 1; row >= 0; row-- {
		total[row] += self[row]
		if parent := f.parent[row]; parent != none {
			total[parent] += total[row]
		}
	}
	return total
}

// firstOfKind marks the rows that have no ancestor of their own kind. Summing
// the totals of those alone counts recursion once.
func firstOfKind[Kind ~int32](f forest, kindOf []Kind, kinds int) []bool {
	first := make([]bool, len(kindOf))
	open := make([]int32, kinds) // rows of each kind between the root and here
	for row := f.firstRoot; row != none; {
		first[row] = open[kindOf[row]] == 0
		open[kindOf[row]]++
		next := f.firstChild[row]
		for next == none && row != none {
			open[kindOf[row]]--
			next, row = f.nextSibling[row], f.parent[row]
		}
		row = next
	}
	return first
}

// descendants returns a test, in constant time, of whether a row is another or lies below it.
func (f forest) descendants() func(row, ancestor int32) bool {
	size := totals(f, slices.Repeat([]int64{1}, len(f.parent)))
	first, next := make([]int32, len(f.parent)), make([]int32, len(f.parent)+1) // in preorder; next is by parent+1
	for row, parent := range f.parent {
		first[row] = next[parent+1]
		next[parent+1], next[row+1] = first[row]+int32(size[row]), first[row]+1
	}
	return func(row, ancestor int32) bool {
		return first[row] >= first[ancestor] && first[row] < next[ancestor+1]
	}
}
