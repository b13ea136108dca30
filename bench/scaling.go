//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/skink-profiler/skink/test/harness"
)

func init() { sections = append(sections, section{70, "scaling", "Long recordings", scaling}) }

// scaling records the worst case for a profile's size: every sample has a new stack, and every fifth a new process.
func scaling(b *bench) {
	program := harness.Program(b, "turnover")
	short := float64(b.scaled(30, 2)) / 10
	t := table{{"", fmt.Sprintf("%g s", short), fmt.Sprintf("%g s", 10*short), "Ratio"}}
	for _, mode := range []struct {
		name  string
		flags []string
	}{{"Everything", nil}, {"`--keep-last 1s`", []string{"--keep-last", "1s"}}} {
		results := interleave(b, 1, []float64{short, 10 * short}, func(seconds float64, s scratch) figures {
			command := s.measured("inner", program, strconv.FormatFloat(seconds, 'f', -1, 64))
			all := s.run(nil, slices.Concat(skinkProfiler(b).record, mode.flags, command)...)
			inner := s.usage("inner")
			return figures{
				"cpu":    (all.cpu - inner.cpu).Seconds(),
				"wait":   (all.end - inner.end).Seconds(),
				"memory": all.peakMB(),
				"file":   float64(len(s.read(profileFile))) / 1e3,
			}
		})
		for _, row := range []struct{ title, format, figure string }{
			{"skink's CPU time", "%.2f s", "cpu"},
			{"wait at the end", "%.2f s", "wait"},
			{"peak memory", "%.0f MB", "memory"},
			{"file", "%.0f kB", "file"},
		} {
			one, ten := results[0][row.figure].median(), results[1][row.figure].median()
			t.add(mode.name+": "+row.title, fmt.Sprintf(row.format, one), fmt.Sprintf(row.format, ten), fmt.Sprintf("%.1f×", ten/one))
		}
	}
	t.print()
}
