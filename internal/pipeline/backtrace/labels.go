package backtrace

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/symbols"
)

// labelMethod is the method of a label.
const labelMethod = "label"

// mergeLabels puts the frame's labels among its functions. One with no push address is from the frame's own call.
func (f *Frame) mergeLabels() {
	chain := labels.Visible(f.Functions)
	f.Functions, f.isLabel = slices.Clone(chain), make([]bool, len(chain))
	depth := 0
	for _, label := range slices.Backward(f.labels) {
		push := labels.Visible(f.binary.Module.Lookup(cmp.Or(label.Push, f.rel)).Frames)
		depth = max(depth, labels.Depth(chain, push))
		at := max(len(chain)-depth, 0)
		f.Functions, f.isLabel = slices.Insert(f.Functions, at, symbols.Frame{Function: label.Name, File: push[0].File, Line: push[0].Line}), slices.Insert(f.isLabel, at, true)
	}
}

// IsLabel reports whether the ith of Functions is a label.
func (f *Frame) IsLabel(i int) bool { return i < len(f.isLabel) && f.isLabel[i] }
