// Package folded reads and writes folded stacks, the input of most flame graph
// tools: one line of "outer;inner N" for each stack.
package folded

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

// Write prints r's stacks in the order of their names, each with its time as a
// whole number of sampling intervals, or with its bytes or its count. With
// perThread, a stack starts with its thread.
func Write(w io.Writer, r *calltree.Result, perThread bool) error {
	t := trie{result: r, names: make([]string, len(r.Functions)), known: map[edge]*node{}}
	root := &node{}
	if perThread {
		for _, process := range r.Profile.Processes {
			for _, thread := range process.Threads {
				name := fmt.Sprintf("%s-%d/%d", cmp.Or(thread.Name, process.Name), process.PID, thread.TID)
				t.add(t.child(root, clean(name)), r.ThreadPaths(thread))
			}
		}
	} else {
		t.add(root, r.Paths())
	}
	unit := profile.Amount(1)
	if r.Measure.IsTime() {
		unit = profile.Amount(cmp.Or(max(r.Profile.Meta.Interval, 0), time.Millisecond))
	}
	return writeLines(w, root, unit)
}

// clean makes a name safe in a format that has no quoting.
func clean(name string) string {
	return cmp.Or(terminal.Escape(strings.ReplaceAll(name, ";", ":")), "[unknown]")
}

// trie merges stacks by name alone, since a line cannot tell namesakes apart.
type trie struct {
	result *calltree.Result
	names  []string // by FunctionID, cleaned on first use
	known  map[edge]*node
}

type node struct {
	name     string
	self     profile.Amount
	children []*node
}

type edge struct {
	parent *node
	name   string
}

func (t *trie) child(parent *node, name string) *node {
	n := t.known[edge{parent, name}]
	if n == nil {
		n = &node{name: name}
		t.known[edge{parent, name}] = n
		parent.children = append(parent.children, n)
	}
	return n
}

// add hangs paths under root. It climbs each only as far as it is new.
func (t *trie) add(root *node, paths iter.Seq2[calltree.PathID, profile.Amount]) {
	nodeOf := map[calltree.PathID]*node{profile.None: root}
	var missing []calltree.PathID
	for path, weight := range paths {
		missing = missing[:0]
		n := nodeOf[path]
		for n == nil {
			missing = append(missing, path)
			_, path = t.result.Path(path)
			n = nodeOf[path]
		}
		for _, path := range slices.Backward(missing) {
			function, _ := t.result.Path(path)
			if t.names[function] == "" {
				t.names[function] = clean(t.result.Functions[function].Name)
			}
			n = t.child(n, t.names[function])
			nodeOf[path] = n
		}
		n.self += weight
	}
}

// writeLines rounds the running sum, not each line, so that the total under
// any prefix stays within one interval of the truth.
func writeLines(w io.Writer, root *node, unit profile.Amount) error {
	type visit struct {
		*node
		prefix int // bytes of line that its callers take
	}
	var (
		out     = bufio.NewWriterSize(w, 64<<10)
		line    []byte
		sum     profile.Amount
		written int64
	)
	for todo := []visit{{root, 0}}; len(todo) > 0; {
		v := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		line = line[:v.prefix]
		if v.prefix > 0 {
			line = append(line, ';')
		}
		line = append(line, v.name...)

		sum += v.self
		if count := int64((sum+unit/2)/unit) - written; count > 0 {
			written += count
			out.Write(line)
			if _, err := out.WriteString(" " + strconv.FormatInt(count, 10) + "\n"); err != nil {
				return err
			}
		}
		slices.SortFunc(v.children, func(a, b *node) int { return cmp.Compare(b.name, a.name) })
		for _, child := range v.children {
			todo = append(todo, visit{child, len(line)})
		}
	}
	return out.Flush()
}
