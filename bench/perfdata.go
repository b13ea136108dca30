//go:build linux

package main

import (
	"fmt"
	"os"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func init() { sections = append(sections, section{55, "import", "Reading a perf.data", importing}) }

func importing(b *bench) {
	perf, source := testenv.Tool(b, "perf"), b.newScratch()
	defer source.remove()
	compile := []string{testenv.Tool(b, "g++"), "-O2", "-c", harness.Source("big.cc")}
	if b.quick {
		compile = append(compile, "-fsyntax-only")
	}
	perfProfiler("perf", "--call-graph", "dwarf,65528").save(source, compile...)
	data := source.path(profileFile)
	file, err := os.Stat(data)
	b.check(err)

	rounds := b.scaled(3, 1)
	results := interleave(b, rounds, [][]string{
		{skinkProfiler(b).record[0], "import", "-s", data},
		{perf, "report", "--stdio", "--no-inline", "-i", data},
	}, func(command []string, s scratch) figures {
		u := s.run(nil, command...)
		return figures{"time": u.wall().Seconds(), "memory": u.peakMB()}
	})
	t := table{{"", "skink import", "perf report"}}
	t.addMedians("Time", "%.2f s", "time", results)
	t.addMedians("Peak memory", "%.0f MB", "memory", results)
	t.print()
	fmt.Printf("\nThe file has %d MB. Rounds: %d.\n", file.Size()/1e6, rounds)
}
