//go:build linux

package main

import (
	"fmt"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func init() { sections = append(sections, section{85, "markers", "The cost of a marker", markerCost}) }

func markerCost(b *bench) {
	rounds := b.scaled(5, 1)
	t := table{{"", "Nobody records", "skink records"}}
	for _, program := range []struct {
		language string
		command  []string
	}{
		{"C", []string{harness.Program(b, "marker_cost")}},
		{"Go", []string{buildGo(b, "gomarkers"), "cost"}},
	} {
		results := interleave(b, rounds, []bool{false, true}, func(recorded bool, s scratch) figures {
			if recorded {
				skinkProfiler(b).save(s, program.command...)
			} else {
				s.run(nil, program.command...)
			}
			return figures{"marker": printed(s, "marker")}
		})
		t.addMedians(program.language, "%.1f ns", "marker", results)
	}
	t.print()
	fmt.Printf("\nRounds: %d.\n", rounds)
}

func buildGo(b *bench, name string) string {
	path := testenv.TempDir(b) + "/" + name
	testenv.Output(b, "go", "build", "-C", harness.Source(name), "-o", path)
	return path
}
