//go:build linux

package main

import (
	"strings"

	"github.com/skink-profiler/skink/test/testenv"
)

func init() {
	sections = append(sections, section{60, "unwinding", "The unwinder alone", func(b *bench) {
		goBenchmarks(b, "./internal/unwind", "BenchmarkCachedFrame", "BenchmarkFirstUnwind")
	}})
}

// goBenchmarks runs a package's Go benchmarks, and prints their results.
func goBenchmarks(b *bench, pkg string, names ...string) {
	duration := "1s"
	if b.quick {
		duration = "10ms"
	}
	out := testenv.Output(b, "go", "-C", testenv.Root(), "test", pkg,
		"-run=^$", "-bench=^("+strings.Join(names, "|")+")$", "-benchmem", "-benchtime="+duration)

	t := table{{"Go benchmark", "Result"}}
	for _, name := range names {
		rows := len(t)
		for line := range strings.Lines(out) {
			// The name, the number of iterations, then one measurement a field.
			fields := strings.Split(line, "\t")
			if !strings.HasPrefix(line, name) || len(fields) < 3 {
				continue
			}
			for i := range fields {
				fields[i] = strings.Join(strings.Fields(fields[i]), " ")
			}
			t.add(strings.TrimPrefix(fields[0], "Benchmark"), strings.Join(fields[2:], ", "))
		}
		if len(t) == rows {
			b.Fatalf("%s gave no result:\n%s", name, out)
		}
	}
	t.print()
}
