package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

// first returns the rows to show, and how many are left out.
func first[Row any](rows []Row, limit int) ([]Row, int) {
	if limit == 0 || len(rows) <= limit {
		return rows, 0
	}
	return rows[:limit], len(rows) - limit
}

// Markers lists markers by name with their counts and lengths, and counters with their values.
func Markers(w io.Writer, m *calltree.MarkerSums, o Options) error {
	out, meta, total := bufio.NewWriter(w), &m.Profile.Meta, 0
	for _, sum := range m.Markers {
		total += sum.Count
	}
	fmt.Fprintf(out, "%s: %s and %s\n", terminal.Escape(cmp.Or(meta.Product, "Profile")), count(total, "marker"), count(len(m.Counters), "counter"))
	if lost := tally(meta.Quality.Lost); lost != "" {
		fmt.Fprintf(out, "Warning: lost in recording: %s.\n", lost)
	}
	for _, note := range meta.Quality.Notes {
		fmt.Fprintln(out, "Note:", terminal.Escape(note))
	}
	write := func(t table, more int, noun string) {
		if len(t.rows) > 1 {
			fmt.Fprintln(out)
			t.write(out)
		}
		if more > 0 {
			fmt.Fprintf(out, "\nLeft out: %s; %s.\n", count(more, noun), o.showAll())
		}
	}

	markers, more := first(m.Markers, o.Limit)
	t := table{numbers: 6}
	t.add("Count", "Total", "Min", "Median", "99%", "Max", "Category", "Marker")
	for _, s := range markers {
		row := []string{number(s.Count)}
		for _, d := range []time.Duration{s.Total, s.Min, s.Median, s.P99, s.Max} {
			if s.Instant {
				row = append(row, "-")
			} else {
				row = append(row, length(d))
			}
		}
		t.add(append(row, terminal.Escape(s.Category), terminal.Escape(s.Name))...)
	}
	write(t, more, "name")

	counters, more := first(m.Counters, o.Limit)
	t = table{numbers: 4}
	t.add("Values", "Min", "Max", "Last", "Process", "Counter")
	for _, c := range counters {
		t.add(number(c.Count), quantity(c.Min), quantity(c.Max), quantity(c.Last),
			fmt.Sprintf("%s (%d)", terminal.Escape(c.Process.Name), c.Process.PID), terminal.Escape(c.Name))
	}
	write(t, more, "counter")
	return out.Flush()
}

// length is duration for times that may be far shorter than a sample.
func length(d time.Duration) string {
	switch {
	case d < time.Microsecond:
		return fmt.Sprintf("%d ns", d.Nanoseconds())
	case d < time.Millisecond:
		return fmt.Sprintf("%.1f µs", d.Seconds()*1e6)
	}
	return duration(d)
}

func quantity(value float64) string {
	if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		return number(int64(value))
	}
	return strconv.FormatFloat(value, 'g', 6, 64)
}

type jsonMarkers struct {
	Version  int              `json:"version"`
	Product  string           `json:"product"`
	Markers  []jsonMarker     `json:"markers"`
	Counters []jsonCounter    `json:"counters"`
	LeftOut  map[string]int   `json:"left_out"`
	Lost     map[string]int64 `json:"lost"`
	Notes    []string         `json:"notes"`
}

type jsonMarker struct {
	Name     string  `json:"name"`
	Category string  `json:"category"`
	Instant  bool    `json:"instant"`
	Count    int     `json:"count"`
	TotalMS  float64 `json:"total_ms"`
	MinMS    float64 `json:"min_ms"`
	MedianMS float64 `json:"median_ms"`
	P99MS    float64 `json:"p99_ms"`
	MaxMS    float64 `json:"max_ms"`
}

type jsonCounter struct {
	Name    string  `json:"name"`
	PID     int     `json:"pid"`
	Process string  `json:"process"`
	Count   int     `json:"count"`
	Min     float64 `json:"min"`
	Max     float64 `json:"max"`
	Last    float64 `json:"last"`
}

// MarkersJSON is Markers for programs.
func MarkersJSON(w io.Writer, m *calltree.MarkerSums, o Options) error {
	meta := &m.Profile.Meta
	markers, moreMarkers := first(m.Markers, o.Limit)
	counters, moreCounters := first(m.Counters, o.Limit)
	doc := jsonMarkers{
		Version: jsonVersion, Product: meta.Product, Markers: []jsonMarker{}, Counters: []jsonCounter{},
		LeftOut: map[string]int{"markers": moreMarkers, "counters": moreCounters},
		Lost:    map[string]int64{}, Notes: append([]string{}, meta.Quality.Notes...),
	}
	maps.Copy(doc.Lost, meta.Quality.Lost)
	for _, s := range markers {
		doc.Markers = append(doc.Markers, jsonMarker{s.Name, s.Category, s.Instant, s.Count, ms(s.Total), ms(s.Min), ms(s.Median), ms(s.P99), ms(s.Max)})
	}
	for _, c := range counters {
		doc.Counters = append(doc.Counters, jsonCounter{c.Name, c.Process.PID, c.Process.Name, c.Count, c.Min, c.Max, c.Last})
	}
	return writeJSON(w, doc)
}
