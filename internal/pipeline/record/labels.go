package record

import (
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/unwind"
)

const (
	// maxCopiedLabels bounds the names made at run time that are held at once.
	maxCopiedLabels = 100_000
	otherLabel      = "[other label]"
	otherLabelNote  = "Labels had over 100,000 different texts, so later ones are all " + otherLabel + ". Put values that never repeat in markers."
)

// appendFrames appends the walked frames, each after the labels that it has pushed.
func (r *Recorder) appendFrames(mem *unwind.Memory) {
	stack := &r.stack
	for i := range r.walked {
		frame := r.encode(&r.walked[i])
		if reader := r.codes.at(frame.Code).labels; reader != nil && !r.omit.Labels && mem != nil {
			r.pushed = reader.Append(r.pushed[:0], r.walked[i:], mem)
			for _, label := range r.pushed {
				stack.Frames = append(stack.Frames, r.encodeLabel(label))
			}
			if reader.Hides(frame.Address) {
				continue
			}
		}
		if !r.omit.Native {
			stack.Frames = append(stack.Frames, frame)
		}
		stack.Top = r.walked[i].SP
	}
}

func (r *Recorder) encodeLabel(label labels.Label) event.Frame {
	name := namedCode{text: label.Name, category: profile.CategoryInherit, pushed: true}
	if label.Category != "" {
		name.category = r.profile.Category(label.Category, "")
	}
	if _, known := r.codes.ofName[name]; label.Copied && !known {
		if r.codes.copiedLabels < maxCopiedLabels {
			r.codes.copiedLabels++
		} else {
			name.text = otherLabel
			r.Note(otherLabelNote)
		}
	}
	return event.Frame{Code: r.codes.number(name), Address: label.Push}
}

// Omit says which kinds of frames to leave out of stacks.
type Omit struct{ Native, Labels bool }
