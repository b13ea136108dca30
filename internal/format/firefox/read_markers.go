package firefox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

// unended is the End of an interval until its thread's end is known. No file can state it.
const unended = time.Duration(math.MinInt64)

var anyPhase = bounds{phaseInstant, phaseClose, false, "a phase"}

// addSchemas keeps the schemas whose names are new. A raw profile calls their fields data.
func (r *reader) addSchemas(list value) {
	if !list.present() {
		return
	}
	list.each(func(v value) {
		schema := v.object()
		name := schema.get("name").string()
		if name == ownType || r.schemaNames[name] {
			return
		}
		r.schemaNames[name] = true
		if !schema.get("fields").present() {
			fields := []json.RawMessage{}
			if data := schema.get("data"); data.present() {
				data.each(func(v value) {
					if f := v.object(); f.get("key").present() {
						fields = append(fields, v.text)
					} else if text := f.get("value"); text.isString() && !schema.get("description").present() {
						schema.members["description"] = text.text
					}
				})
			}
			delete(schema.members, "data")
			schema.set("fields", fields)
		}
		// These two words are younger than the version that is written.
		display := []string{}
		schema.get("display").decode(&display)
		schema.set("display", slices.DeleteFunc(display, func(place string) bool { return place == "timeline-network" }))
		text := strings.ReplaceAll(schema.compact(), `"format":"hexadecimal"`, `"format":"integer"`)
		r.p.Meta.MarkerSchemas = append(r.p.Meta.MarkerSchemas, text)
		r.schemas[name] = parseSchemas([]string{text})[name]
	})
}

// markers reads a thread's table.
func (r *reader) markers(stored value, t *profile.Thread) {
	if !stored.present() {
		return
	}
	table := stored.table()
	if table.rows == 0 {
		return
	}
	list, phases := make([]profile.Marker, table.rows), make([]uint8, table.rows)
	r.texts(table, "name", func(i int, s string) { list[i].Name = s })
	table.ints("phase", anyPhase, func(i int, n int64) { phases[i] = uint8(n) })
	table.ints("category", optionalCount, func(i int, n int64) { list[i].Category = r.categoryOrOther(n) })
	table.optionalTimes("startTime", func(i int, at time.Duration) { list[i].Start = at })
	table.optionalTimes("endTime", func(i int, at time.Duration) { list[i].End = at })
	data := table.get("data")
	data.cells(table.rows, "a payload", func(i int, text []byte) int {
		if n := readOwnData(value{data.d, data.path, text}, &list[i]); n > 0 {
			return n
		}
		v := value{data.d, data.path, text}
		v.text = text[:v.end(0)]
		r.payload(v, &list[i], func(payload object) profile.StackID {
			if !payload.get("cause").isObject() {
				return profile.None
			}
			cause := payload.get("cause").object()
			row := r.markerStack(cause.get("stack"))
			cause.set("stack", nil)
			payload.members["cause"] = []byte(cause.compact())
			return row
		})
		return len(v.text)
	})
	t.Markers = r.pair(list, phases, t.Start)
}

func (r *reader) categoryOrOther(row int64) profile.Category {
	if row < 0 || row >= int64(len(r.categories)) {
		return profile.CategoryOther
	}
	return r.categories[row]
}

// readOwnData is the short way through a payload as Write spells it. It returns its length, or 0 for any other.
func readOwnData(rest value, m *profile.Marker) int {
	if bytes.HasPrefix(rest.text, []byte(ownStart+"}")) {
		return len(ownStart) + 1
	}
	if !bytes.HasPrefix(rest.text, []byte(ownText+`"`)) {
		return 0
	}
	end := closingQuote(rest.text, len(ownText)) + 1
	if end >= len(rest.text) || rest.text[end] != '}' {
		return 0
	}
	m.Text = value{rest.d, rest.path, rest.text[len(ownText):end]}.string()
	return end + 1
}

// payload frees a marker's data of the file's row numbers. takeStack does so for its stack, and returns that.
func (r *reader) payload(v value, m *profile.Marker, takeStack func(object) profile.StackID) {
	m.Payload = &profile.Payload{Stack: profile.None}
	if !v.present() {
		return
	}
	data := v.object()
	kind := data.get("type").ifString()
	if kind == ownType {
		m.Text, m.Payload = data.get("text").string(), nil
		return
	}
	m.Payload.Stack = takeStack(data)
	for _, f := range r.schemas[kind] {
		if row, n := parseInt(data.members[f.Key]); f.indexed() && n > 0 {
			if row < 0 || row >= int64(len(r.strings)) {
				data.get(f.Key).fail("is not a row of the strings")
				return
			}
			data.set(f.Key, r.strings[row])
		}
	}
	m.Payload.JSON, m.Text = data.compact(), r.gist(data)
}

// gist returns the first text that a payload's schema shows.
func (r *reader) gist(data object) string {
	for _, f := range r.schemas[data.get("type").ifString()] {
		if text := data.get(f.Key).ifString(); text != "" && !f.Hidden && f.Format != "flow-id" && f.Format != "terminating-flow-id" {
			return text
		}
	}
	return data.get("URI").ifString() // of a request, which has no schema
}

// pair joins the halves of intervals: one that closes belongs to the last open one of its name.
func (r *reader) pair(list []profile.Marker, phases []uint8, threadStart time.Duration) []profile.Marker {
	var halves []int
	for i, phase := range phases {
		switch m := &list[i]; phase {
		case phaseInstant:
			m.End, m.Instant = m.Start, true
		case phaseInterval:
			m.End = max(m.Start, m.End)
		case phaseOpen:
			m.End, halves = unended, append(halves, i)
		case phaseClose:
			m.Start, halves = m.End, append(halves, i)
		}
	}
	if len(halves) == 0 || r.err != nil {
		return list
	}
	slices.SortStableFunc(halves, func(a, b int) int { return cmp.Compare(list[a].Start, list[b].Start) })
	open, joined := map[string][]int{}, make([]bool, len(list))
	for _, i := range halves {
		m := &list[i]
		switch waiting := open[m.Name]; {
		case phases[i] == phaseOpen:
			open[m.Name] = append(waiting, i)
		case len(waiting) == 0:
			m.Start = min(threadStart, m.End)
		default:
			r.join(&list[waiting[len(waiting)-1]], m)
			open[m.Name], joined[i] = waiting[:len(waiting)-1], true
		}
	}
	kept := list[:0]
	for i, m := range list {
		if !joined[i] {
			kept = append(kept, m)
		}
	}
	return kept
}

// join ends an interval. What its second half says replaces what the first did, except for the stack.
func (r *reader) join(first, second *profile.Marker) {
	first.End = second.End
	switch a, b := first.Payload, second.Payload; {
	case a == nil || b == nil || b.JSON == "":
	case a.JSON == "":
		first.Payload, first.Text = b, second.Text
	default:
		data, later := r.parse("a payload", a.JSON), r.parse("a payload", b.JSON)
		if a.Stack != profile.None {
			delete(later.members, "cause")
		} else {
			a.Stack = b.Stack
		}
		maps.Copy(data.members, later.members)
		a.JSON, first.Text = data.compact(), r.gist(data)
	}
}

// endMarkers makes the intervals that never closed last as long as their threads.
func (r *reader) endMarkers() {
	for t := range r.p.Threads() {
		for i := range t.Markers {
			if m := &t.Markers[i]; m.End == unended {
				m.End = max(m.Start, t.End)
			}
		}
	}
}

func (r *reader) counters() {
	if !r.root.get("counters").present() {
		return
	}
	r.root.get("counters").each(func(v value) {
		stored := v.object()
		thread := profile.None
		if stored.get("mainThreadIndex").decode(&thread); thread < 0 || thread >= len(r.owners) {
			stored.get("mainThreadIndex").fail("is not a row of threads")
			return
		}
		samples := stored.get("samples").table()
		c := newCounter(stored, samples.times(), samples.get("count").floats(samples.rows))
		if x := stored.get("skink"); x.present() {
			c.Value = x.object().get("level").floats(samples.rows)
		}
		if r.err == nil {
			r.owners[thread].Counters = append(r.owners[thread].Counters, c)
		}
	})
}

// newCounter adds up changes into levels. A row that goes back in time counts at the time of the one before.
func newCounter(stored object, times []time.Duration, changes []float64) profile.Counter {
	c := profile.Counter{Name: stored.get("name").string(), Kind: stored.get("category").string(), Time: times, Value: changes}
	if c.Kind == ownCounterKind {
		c.Kind = ""
	}
	for i := 1; i < len(times); i++ {
		c.Time[i], c.Value[i] = max(c.Time[i], c.Time[i-1]), finite(c.Value[i]+c.Value[i-1])
	}
	return c
}
