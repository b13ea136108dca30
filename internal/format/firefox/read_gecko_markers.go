package firefox

import (
	"encoding/json"
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
)

// payloadTimes are the members that hold a time whatever the schema says: most are the phases of a request.
var payloadTimes = []string{
	"startTime", "endTime", "domainLookupStart", "domainLookupEnd", "connectStart", "tcpConnectEnd",
	"secureConnectionStart", "connectEnd", "requestStart", "responseStart", "responseEnd",
}

func (p *rawProcess) markers(stored value, t *profile.Thread, stacks *rawStacks) {
	if !stored.present() {
		return
	}
	var list []profile.Marker
	var phases []uint8
	stored.rows([]string{"name", "startTime", "endTime", "phase", "category", "data"}, func(c []value) {
		m := profile.Marker{Name: p.text(c[0]), Start: p.time(c[1]), End: p.time(c[2]), Category: p.categoryOrOther(c[4].int(optionalCount))}
		p.payload(c[5], &m, func(data object) profile.StackID {
			p.shiftTimes(data)
			convertBuiltIn(data)
			return p.takeStack(data, stacks)
		})
		list, phases = append(list, m), append(phases, uint8(c[3].int(anyPhase)))
	})
	t.Markers = p.pair(list, phases, t.Start)
}

func (p *rawProcess) shiftTimes(data object) {
	shift := func(key string) {
		if _, n := millisecond.parse(data.members[key]); n > 0 {
			data.members[key] = millisecond.append(nil, int64(p.time(data.get(key))))
		}
	}
	for _, key := range payloadTimes {
		shift(key)
	}
	for _, f := range p.schemas[data.get("type").ifString()] {
		if f.Format == "time" && !slices.Contains(payloadTimes, f.Key) {
			shift(f.Key)
		}
	}
}

// takeStack replaces a payload's stack, which is a thread with one sample, by a cause.
func (p *rawProcess) takeStack(data object, stacks *rawStacks) profile.StackID {
	stack := profile.StackID(profile.None)
	if data.get("cause").isObject() {
		delete(data.members, "cause") // a reader would take it for a row of the stacks
	}
	if !data.get("stack").isObject() {
		return stack
	}
	thread := data.get("stack").object()
	if !thread.get("samples").present() {
		return stack
	}
	delete(data.members, "stack")
	thread.get("samples").rows([]string{"stack", "time"}, func(c []value) {
		if stack == profile.None {
			stack = stacks.calling(stacks.row(c[0]))
			data.set("cause", map[string]any{"stack": nil, "time": milliseconds(p.time(c[1])), "tid": leadingNumber(idText(thread.get("tid")))})
		}
	})
	return stack
}

// convertBuiltIn rewrites the payloads that the Firefox Profiler's own code reads, and expects otherwise in a processed profile.
func convertBuiltIn(data object) {
	switch data.get("type").ifString() {
	case "IPC":
		data.set("otherPid", idText(data.get("otherPid")))
	case "GCSlice", "GCMajor":
		var timings map[string]any
		if json.Unmarshal(data.members["timings"], &timings) != nil {
			return
		}
		for _, key := range []string{"times", "totals"} {
			if phases, ok := timings[key].(map[string]any); ok {
				for name := range phases {
					scale(phases, name, 1000) // to microseconds
				}
				delete(timings, key)
				timings["phase_times"] = phases
			}
		}
		scale(timings, "mmu_20ms", 0.01) // from percent
		scale(timings, "mmu_50ms", 0.01)
		data.set("timings", timings)
	}
}

func scale(members map[string]any, key string, by float64) {
	if n, ok := members[key].(float64); ok {
		members[key] = finite(n * by)
	}
}
