package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

func TestReportMarkers(t *testing.T) {
	const ms = time.Millisecond
	inReportFolder(t)
	p := profiletest.Parse(t, "process 10 app\nmain;a 10\nmain;b 10\nthread 11 worker\nrun 20")
	interval := func(from, to time.Duration) profile.Marker {
		return profile.Marker{Name: "request", Category: p.Category("Network", ""), Start: from * ms, End: to * ms}
	}
	p.Processes[0].Threads[0].Markers = []profile.Marker{
		interval(2, 4), interval(8, 13), interval(9, 10), interval(12, 14),
		{Name: "\x1b[2Jtick", Category: profile.CategoryOther, Start: 5 * ms, End: 5 * ms, Instant: true},
	}
	p.Processes[0].Counters = []profile.Counter{{Name: "depth", Time: []time.Duration{ms, 3 * ms, 15 * ms}, Value: []float64{4000, -1, 2.5}}}
	out, err := outfile.Create("markers.json")
	if err == nil {
		err = format.Save(out, p)
	}
	if err != nil {
		t.Fatal(err)
	}

	for args, want := range map[string]string{
		"--during request --format folded":                     "main;a 4\nmain;b 4\n$",
		"--during request --format folded --from 3ms --to 9ms": "main;a 2\n$",
		"--during request --thread worker":                     "no samples match",
		"--markers":                                            "4  10.0 ms  1.0 ms  2.0 ms  5.0 ms  5.0 ms  Network   request",
		"--markers --process app":                              "3   -1  4,000   2.5  app (10)  depth",
		"--markers --limit 1":                                  "Left out: 1 name",
		"--markers --during request":                           "4 markers and 1 counter",
		"--markers --format json --from 9ms":                   `"count":2,"total_ms":3,"min_ms":1,"median_ms":1,"p99_ms":2,"max_ms":2}]`,
		"--markers --format json --thread worker":              `"markers":[]`,
		"--during reqest":                                      "close to it: request",
		"--during \x1b[2Jtick":                                 "are instants",
		"--during=":                                            "is empty",
		"--markers --format tree":                              "not tree",
		"--markers --time wall":                                "does not apply",
	} {
		var stdout strings.Builder
		stderr, err := runReport(&stdout, "markers.json "+args)
		got := stdout.String() + "$" + stderr
		if err != nil {
			got += err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
			t.Errorf("report %q: want %q in:\n%s", args, want, got)
		}
	}
}
