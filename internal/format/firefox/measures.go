package firefox

import (
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

// measure is a row of skink.measures. The first is that of the threads' own tables of samples.
type measure struct {
	Name   string         `json:"name,omitempty"`
	Unit   string         `json:"unit"`
	Period profile.Amount `json:"period,omitempty"`
}

// event is all that the first release knows of a measure. It has the unit in its name.
type event struct {
	Name        string         `json:"name"`
	PerInterval profile.Amount `json:"perInterval"`
}

func storedMeasures(meta *profile.Meta) (list []measure, first event) {
	if meta.Measure == (profile.Measure{}) && len(meta.OtherMeasures) == 0 {
		return nil, first
	}
	for _, m := range slices.Concat([]profile.Measure{meta.Measure}, meta.OtherMeasures) {
		list = append(list, measure{m.Name, m.Unit.String(), m.Period})
	}
	if m := meta.Measure; m.Unit == profile.Count {
		first = event{m.Name, m.Period}
	}
	return list, first
}

// weightScale returns the weightType of the first measure, and the amount that a stored weight of 1 stands for.
func weightScale(m profile.Measure, interval time.Duration) (weightType string, one profile.Amount) {
	switch m.Unit {
	case profile.Bytes:
		return "bytes", 1
	case profile.Count:
		return "samples", max(m.Period, 1)
	}
	return "samples", profile.Amount(interval)
}

// measures also serves a file that the Firefox Profiler has saved again, whose weights are what they were.
func (r *reader) measures() {
	stored := r.root.get("skink")
	if !stored.present() {
		return
	}
	var (
		list  []measure
		first event
		all   []profile.Measure
	)
	x := stored.object()
	x.get("measures").decode(&list)
	if x.get("event").decode(&first); len(list) == 0 && first.Name != "" {
		name, isBytes := strings.CutSuffix(first.Name, " bytes")
		if list = []measure{{name, profile.Count.String(), first.PerInterval}}; isBytes {
			list[0].Unit = profile.Bytes.String()
		}
	}
	for _, m := range list {
		unit := slices.Index(profile.UnitNames, m.Unit)
		switch {
		case unit < 0:
			stored.fail("has a measure in %.30q, which is no unit", m.Unit)
		case m.Period < 0 || m.Period > profile.Amount(maxUnit) || m.Period == 0 && unit != int(profile.Nanoseconds):
			stored.fail("has a measure whose period or perInterval is not positive, or too large")
		case len(all) == profile.MaxMeasures:
			stored.fail("has more than the limit of %d measures", profile.MaxMeasures)
		default:
			all = append(all, profile.Measure{Name: m.Name, Unit: profile.Unit(unit), Period: m.Period})
		}
	}
	if len(all) > 0 {
		r.p.Meta.Measure = all[0]
	}
	if len(all) > 1 && r.own {
		r.p.Meta.OtherMeasures = all[1:]
	}
}
