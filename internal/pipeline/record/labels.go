package record

import (
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/labels"
)

const (
	// maxCopiedLabels bounds the names made at run time that are held at once.
	maxCopiedLabels = 100_000
	otherLabel      = "[other label]"
	otherLabelNote  = "Labels had over 100,000 different texts, so later ones are all " + otherLabel + ". Put values that never repeat in markers."
)

func (r *Recorder) encodeLabel(label *labels.Label) event.Frame {
	name := namedCode{text: label.Name, category: profile.CategoryInherit, pushed: true}
	if label.Category != "" {
		name.category = r.Profile.Category(label.Category, "")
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
