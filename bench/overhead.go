//go:build linux

package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/test/harness"
)

func init() {
	sections = append(sections, section{10, "overhead", "Time taken from a busy thread with a 16 KiB stack", overhead})
}

func overhead(b *bench) {
	floor := perfProfiler("floor: perf with no stacks")
	if floor.unavailable != "" {
		b.Skipf("perf sets the floor, and %s", floor.unavailable)
	}
	const alone, atFloor = 0, 1
	contenders := append([]profiler{alone: {}, atFloor: floor}, profilers(b)...)
	gaps, rounds := harness.Program(b, "gaps"), b.scaled(21, 1)
	results := interleave(b, rounds, contenders, func(p profiler, s scratch) figures {
		p.save(s, gaps, "300")
		share, err := strconv.ParseFloat(strings.TrimSpace(string(s.read("stdout"))), 64)
		b.check(err)
		return figures{"missing": 100 * share}
	})

	background := results[alone]["missing"].median()
	taken := func(i int, quantile float64) float64 { return results[i]["missing"].quantile(quantile) - background }
	t := table{{"", "Share of the thread", "Middle half of the runs", "Multiple of the floor"}}
	for i := atFloor; i < len(contenders); i++ {
		t.add(contenders[i].name,
			fmt.Sprintf("%.2f%%", taken(i, 0.5)),
			fmt.Sprintf("%.2f%% to %.2f%%", taken(i, 0.25), taken(i, 0.75)),
			fmt.Sprintf("%.1f×", taken(i, 0.5)/taken(atFloor, 0.5)))
	}
	t.print()
	fmt.Printf("\nRounds: %d. Net of the %.2f%% that the thread misses with no profiler.\n", rounds, background)
}
