package pprof

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	proto "github.com/google/pprof/profile"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

const maxTotal = 1 << 61

var timeUnits = map[string]time.Duration{
	nanoseconds: 1, "ns": 1, "microseconds": time.Microsecond, "us": time.Microsecond,
	"milliseconds": time.Millisecond, "ms": time.Millisecond, "seconds": time.Second, "s": time.Second,
}

// values turns a sample's values into a weight for each profile.State.
type values struct {
	column [3]int  // by profile.State, or -1. That of Runnable holds wall time
	scale  float64 // the weight of 1
	total  float64
}

// chooseValues picks the sample types to read, and says in meta what they count.
func chooseValues(in *proto.Profile, meta *profile.Meta) *values {
	find := func(name string) int {
		return slices.IndexFunc(in.SampleType, func(t *proto.ValueType) bool { return t.Type == name })
	}
	periodType := cmp.Or(in.PeriodType, &proto.ValueType{})
	period := float64(in.Period) * float64(timeUnits[periodType.Unit])
	periodic := period >= 1000 && period <= float64(time.Hour)
	if meta.Interval = time.Millisecond; periodic {
		meta.Interval = time.Duration(period)
	}
	v := &values{column: [3]int{find(calltree.CPU.String()), find(calltree.Blocked.String()), find(calltree.Wall.String())}, scale: 1}
	if !slices.ContainsFunc(v.column[:], func(i int) bool { return i < 0 || in.SampleType[i].Unit != nanoseconds }) {
		return v
	}

	i := find(in.DefaultSampleType)
	if i < 0 {
		i = len(in.SampleType) - 1 // as pprof does
	}
	chosen := in.SampleType[i]
	v.column, v.scale = [3]int{i, -1, -1}, float64(timeUnits[chosen.Unit])
	switch {
	case v.scale > 0 && slices.Contains([]string{"delay", "blocked", "off_cpu", "off-cpu"}, chosen.Type):
		v.column = [3]int{-1, i, -1}
	case v.scale > 0:
	case chosen.Type == "samples" && periodic:
		v.scale = period
	default:
		meta.Event = profile.Event{Name: cmp.Or(chosen.Type, "events"), PerInterval: 1}
		if chosen.Unit != "" && chosen.Unit != "count" {
			meta.Event.Name += " " + chosen.Unit
		}
		if periodType.Unit == chosen.Unit {
			meta.Event.PerInterval = max(in.Period, 1)
		}
		// A whole number of nanoseconds for each event keeps the counts exact.
		meta.Event.PerInterval = min(meta.Event.PerInterval, math.MaxInt32)
		each := max(int64(time.Millisecond)/meta.Event.PerInterval, 1)
		meta.Interval, v.scale = time.Duration(each*meta.Event.PerInterval), float64(each)
	}
	if chosen.Type != "cpu" {
		var names []string
		for _, t := range in.SampleType {
			names = append(names, t.Type)
		}
		meta.Quality.Notes = append(meta.Quality.Notes, fmt.Sprintf("This is the sample type %s; the file has: %.200s.", chosen.Type, strings.Join(names, ", ")))
	}
	return v
}

func (v *values) weights(s *proto.Sample) (w [3]time.Duration, err error) {
	for state, i := range v.column {
		if i < 0 {
			continue
		}
		weight := float64(s.Value[i]) * v.scale
		if weight < 0 {
			return w, errors.New("it has negative values, as a difference of two profiles does; give those two to skink diff")
		}
		if v.total += weight; v.total > maxTotal {
			return w, errors.New("its values add up to more than the limit; scale them down")
		}
		w[state] = time.Duration(weight)
	}
	w[profile.Runnable] = max(w[profile.Runnable]-w[profile.Running]-w[profile.Blocked], 0)
	return w, nil
}
