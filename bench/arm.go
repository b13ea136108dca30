//go:build linux

package main

func init() {
	sections = append(sections, section{62, "arm", "The first stack in a small and a large ARM library", func(b *bench) {
		goBenchmarks(b, "./internal/unwind", "BenchmarkFirstARMStack")
	}})
}
