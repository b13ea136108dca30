//go:build linux

package main

import (
	"fmt"
	"strconv"

	"github.com/skink-profiler/skink/test/harness"
)

func init() {
	sections = append(sections, section{20, "cost", "The profiler's own CPU time and memory, up to named stacks", cost})
}

func cost(b *bench) {
	const shortMS = 100
	longMS, rounds := b.scaled(3000, 600), b.scaled(3, 1)
	contenders, gaps := profilers(b), harness.Program(b, "gaps")
	results := interleave(b, rounds, contenders, func(p profiler, s scratch) figures {
		short, shortInner := p.saveNamed(s, gaps, strconv.Itoa(shortMS))
		long, longInner := p.saveNamed(s, gaps, strconv.Itoa(longMS))
		shortOwn, longOwn := short.cpu-shortInner.cpu, long.cpu-longInner.cpu
		extraSamples := (longInner.cpu - shortInner.cpu).Milliseconds()
		return figures{
			"fixed":  float64(shortOwn.Microseconds()) / 1000,
			"sample": float64((longOwn - shortOwn).Microseconds()) / float64(extraSamples),
			"memory": long.peakMB(),
		}
	})

	t := tableOf(contenders)
	t.addMedians(fmt.Sprintf("CPU time for a run of %d ms", shortMS), "%.0f ms", "fixed", results)
	t.addMedians("CPU time for each further sample", "%.1f µs", "sample", results)
	t.addMedians(fmt.Sprintf("Peak memory in a run of %d ms", longMS), "%.0f MB", "memory", results)
	t.print()
	fmt.Printf("\nRounds: %d.\n", rounds)
}
