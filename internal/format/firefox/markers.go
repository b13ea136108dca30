package firefox

import (
	"encoding/json"
	"slices"
	"strings"
)

// The values of markers.phase.
const (
	phaseInstant = iota
	phaseInterval
	phaseOpen
	phaseClose
)

// ownType is the payload type of the markers that a recorded program makes.
const (
	ownType   = "ProgramMarker"
	ownStart  = `{"type":"` + ownType + `"`
	ownText   = ownStart + `,"text":`
	ownSchema = `{"name":"` + ownType + `","display":["marker-chart","marker-table","timeline-overview"],` +
		`"chartLabel":"{marker.data.text}","tableLabel":"{marker.data.text}","tooltipLabel":"{marker.name}",` +
		`"fields":[{"key":"text","label":"Text","format":"string"}]}`
)

// field is what skink has to know of a member of a payload.
type field struct {
	Key    string `json:"key"`
	Format any    `json:"format"`
	Hidden bool   `json:"hidden"`
}

// indexed reports whether a file holds the field as a row of its strings.
func (f field) indexed() bool {
	return f.Format == "unique-string" || f.Format == "flow-id" || f.Format == "terminating-flow-id"
}

// schemas are the fields of each payload type.
type schemas map[string][]field

func parseSchemas(texts []string) schemas {
	// The Firefox Profiler knows this one without being told.
	s := schemas{"CompositorScreenshot": {{Key: "url", Format: "unique-string", Hidden: true}}}
	for _, text := range texts {
		var schema struct {
			Name   string  `json:"name"`
			Fields []field `json:"fields"`
		}
		if json.Unmarshal([]byte(text), &schema) == nil {
			s[schema.Name] = append(s[schema.Name], schema.Fields...)
		}
	}
	for name, fields := range s {
		seen := map[string]bool{}
		s[name] = slices.DeleteFunc(fields, func(f field) bool {
			repeated := seen[f.Key]
			seen[f.Key] = true
			return repeated
		})
	}
	return s
}

// set replaces a member with something small.
func (o object) set(key string, v any) {
	text, err := json.Marshal(v)
	if err != nil {
		o.fail("is malformed (%v)", err)
	}
	o.members[key] = text
}

// compact returns the members as checked JSON, in the order of their keys.
func (o object) compact() string {
	members := make(map[string]json.RawMessage, len(o.members))
	for key, text := range o.members {
		members[key] = text
	}
	text, err := json.Marshal(members)
	if err != nil {
		o.fail("is not valid JSON")
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

func (d *decoder) parse(what, text string) object { return value{d, "." + what, []byte(text)}.object() }
