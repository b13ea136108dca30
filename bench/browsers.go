//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/skink-profiler/skink/test/harness"
)

func init() {
	sections = append(sections, section{88, "browsers", "A browser on a busy page", browsers})
}

func browsers(b *bench) {
	rounds, work := b.scaled(3, 1), b.scaled(1500, 10)
	// perf would write 64 KB to disk for each sample.
	contenders := slices.DeleteFunc(profilers(b), func(p profiler) bool { return p.name == "perf" })
	t := tableOf(contenders)
	for _, browser := range harness.Browsers {
		results := interleave(b, rounds, contenders, func(p profiler, s scratch) figures {
			all, inner := p.saveNamed(s, harness.BusyPage(b, browser, os.Geteuid() == 0, work)...)
			found := figures{"own": (all.cpu - inner.cpu).Seconds()}
			if p.name == "skink" {
				shares := harness.Open(b, s.path(profileFile)).Shares()
				found["unsampled"], found["whole"] = shares.Unsampled, shares.Whole
			}
			return found
		})
		t.addMedians(browser+": the profiler's CPU time, up to named stacks", "%.1f s", "own", results)
		blank := make([]string, len(contenders)-1)
		t.add(append([]string{browser + ": CPU time unsampled", fmt.Sprintf("%.2f%%", results[0]["unsampled"].median())}, blank...)...)
		t.add(append([]string{browser + ": whole stacks", fmt.Sprintf("%.1f%%", results[0]["whole"].median())}, blank...)...)
	}
	t.print()
	fmt.Printf("\nRounds: %d.\n", rounds)
}
