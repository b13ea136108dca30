//go:build linux

package main

import "fmt"

func init() { sections = append(sections, section{40, "startup", "Recording `true`", startup}) }

func startup(b *bench) {
	contenders, rounds := profilers(b), b.scaled(21, 1)
	results := interleave(b, rounds, contenders, func(p profiler, s scratch) figures {
		u := p.save(s, "true")
		return figures{"time": 1000 * u.wall().Seconds(), "memory": u.peakMB()}
	})
	t := tableOf(contenders)
	t.addMedians("Time", "%.0f ms", "time", results)
	t.addMedians("Peak memory", "%.0f MB", "memory", results)
	t.print()
	fmt.Printf("\nRounds: %d.\n", rounds)
}
