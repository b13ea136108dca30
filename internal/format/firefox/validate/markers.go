package validate

import "slices"

const (
	phaseInstant = iota
	phaseInterval
	phaseOpen
	phaseClose
)

var (
	displays = []string{
		"marker-chart", "marker-table", "timeline-overview", "timeline-memory", "timeline-ipc", "timeline-fileio", "stack-chart",
	}
	textFormats   = []string{"string", "url", "file-path", "sanitized-string"}
	indexFormats  = []string{"unique-string", "flow-id", "terminating-flow-id"}
	numberFormats = []string{
		"duration", "time", "seconds", "milliseconds", "microseconds", "nanoseconds", "bytes", "percentage", "integer", "decimal",
	}
)

func (c *checker) checkSchemas() {
	c.schemas = map[string]node{}
	for _, schema := range c.meta.get("markerSchema").list() {
		name := schema.get("name")
		_, repeated := c.schemas[name.text()]
		name.require(ruleMarkers, !repeated, "repeats an earlier one")
		c.schemas[name.text()] = schema
		for _, place := range schema.get("display").list() {
			place.oneOf(ruleMarkers, displays...)
		}
		for _, field := range schema.get("fields").list() {
			field.get("key").text()
			if _, isTable := field.get("format").value.(map[string]any); !isTable {
				field.get("format").oneOf(ruleMarkers, slices.Concat(textFormats, indexFormats, numberFormats, []string{"pid", "tid", "list"})...)
			}
		}
	}
}

func (c *checker) checkMarkers(markers node) {
	t := markers.table(kinds{
		"name": index(c.strings), "startTime": orNull(number), "endTime": orNull(number),
		"phase": integer, "category": index(len(c.categories)), "data": orNull(record),
	})
	for row, cell := range t.columns["phase"] {
		phase, start, end := cell.integer(), t.at("startTime", row), t.at("endTime", row)
		cell.require(ruleMarkers, phaseInstant <= phase && phase <= phaseClose, "is not a phase")
		start.require(ruleMarkers, !start.null() || phase == phaseClose, "is needed in this phase")
		end.require(ruleMarkers, !end.null() || phase == phaseInstant || phase == phaseOpen, "is needed in this phase")
		end.require(ruleMarkers, phase != phaseInterval || end.number() >= start.number(), "is before the start")
		if data := t.at("data", row); !data.null() {
			c.checkMarkerData(data)
		}
	}
}

func (c *checker) checkMarkerData(data node) {
	if data.has("cause") {
		data.get("cause").required(kinds{"stack": orNull(index(c.stacks))})
		data.get("cause").optional(kinds{"time": number})
	}
	schema, ok := c.schemas[data.get("type").text()]
	if !ok {
		// Firefox writes types that only the profiler's own code knows, and an import keeps them.
		data.get("type").require(ruleMarkers, c.meta.has("importedFrom"), "has no schema")
		return
	}
	for _, field := range schema.get("fields").list() {
		key := field.get("key").text()
		switch format, _ := field.get("format").value.(string); {
		case !data.has(key) || data.get(key).null():
		case slices.Contains(indexFormats, format):
			data.get(key).index(c.strings)
		case c.meta.has("importedFrom"):
		case slices.Contains(textFormats, format):
			data.get(key).text()
		case slices.Contains(numberFormats, format):
			data.get(key).number()
		}
	}
}
