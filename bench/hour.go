//go:build linux

package main

func init() {
	sections = append(sections, section{72, "hour", "An hour of eight busy threads", func(b *bench) {
		if !b.quick { // it has one size
			goBenchmarks(b, "./internal/pipeline/session", "BenchmarkOneHour")
		}
	}})
}
