package backtrace

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/internal/unwind"
)

// labelMethod is the method of a label.
const labelMethod = "label"

// findLabels reads the labels of the last walk, while its memory is at hand.
func (t *tracer) findLabels(mem *unwind.Memory) {
	t.pushed, t.hidden = map[int][]labels.Label{}, map[int]bool{}
	for i := range t.walked {
		binary, ok := t.walked[i].Region.Owner.(*space.Binary)
		if !ok {
			continue
		}
		reader, opened := t.readers[binary]
		if !opened {
			reader = labels.Open(binary.Module)
			t.readers[binary] = reader
		}
		if reader == nil {
			continue
		}
		frame := &t.walked[i]
		if found := reader.Append(t.pushed[i], t.walked[i:], mem); found != nil {
			t.pushed[i] = found
		}
		// A Go label stands for the calls that hold it. The frame in which a thread has stopped always shows.
		if at, ok := frame.Address.Rel(frame.Region.Base); ok && reader.Hides(at) && i+1 < len(t.walked) {
			t.pushed[i+1], t.pushed[i], t.hidden[i] = t.pushed[i], nil, frame.Address != frame.PC
		}
	}
}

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
