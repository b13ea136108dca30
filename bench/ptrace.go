//go:build linux

package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/test/harness"
)

func init() {
	sections = append(sections, section{15, "ptrace", "What the ptrace sampler costs", ptraceCost})
}

func ptraceCost(b *bench) {
	traced := skinkProfiler(b)
	traced.record = append(traced.record, "--sampler", "ptrace")
	floor := perfProfiler("floor")
	if floor.unavailable != "" {
		b.Skipf("perf sets the floor, and %s", floor.unavailable)
	}
	// lastNumber runs a program that ends its output with a figure.
	lastNumber := func(command ...string) func(profiler, scratch) figures {
		return func(p profiler, s scratch) figures {
			p.save(s, command...)
			words := strings.Fields(string(s.read("stdout")))
			number, err := strconv.ParseFloat(words[len(words)-1], 64)
			b.check(err)
			return figures{"": number}
		}
	}

	busy := interleave(b, b.scaled(21, 1), []profiler{{}, floor, traced}, lastNumber(harness.Program(b, "gaps"), "300"))
	taken := func(i int) float64 { return 100 * (busy[i][""].median() - busy[0][""].median()) }

	t := table{{"", "ptrace"}}
	t.add("Share taken from a busy thread with a 16 KiB stack", fmt.Sprintf("%.2f%%", taken(2)))
	t.add("As a multiple of the floor", fmt.Sprintf("%.1f× of %.2f%%", taken(2)/taken(1), taken(1)))
	t.print()
}
