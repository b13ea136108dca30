package firefox

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
)

// label marks a row of frameTable as one of the program's labels.
type label struct {
	Frame profile.FrameID `json:"frame"`
	Push  addr.Rel        `json:"push,omitempty"`
}

func storedLabels(p *profile.Profile) (labels []label) {
	for row, f := range p.Frames {
		if f.Pushed {
			labels = append(labels, label{profile.FrameID(row), f.Address})
		}
	}
	return labels
}

func (r *reader) markLabels() {
	for _, l := range r.labels {
		if l.Frame < 0 || int(l.Frame) >= len(r.p.Frames) || r.p.Funcs[r.p.Frames[l.Frame].Func].Lib != profile.None {
			r.root.get("skink").fail("has a label for %d, which is not a row of frameTable without a library", l.Frame)
			return
		}
		r.p.Frames[l.Frame].Pushed, r.p.Frames[l.Frame].Address = true, l.Push
	}
}
