//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/test/harness"
)

func init() {
	sections = append(sections, section{88, "browsers", "A browser on a busy page", browsers})
}

func browsers(b *bench) {
	rounds, work := b.scaled(2, 1), b.scaled(700, 10)
	// perf would write 64 KB to disk for each sample.
	contenders := slices.DeleteFunc(profilers(b), func(p profiler) bool { return p.name == "perf" })
	contenders = append(forEachUser(b, contenders[0]), contenders[1:]...)
	t := tableOf(contenders)
	for _, browser := range harness.Browsers {
		results := interleave(b, rounds, contenders, func(p profiler, s scratch) figures {
			asRoot := os.Geteuid() == 0 && !strings.HasSuffix(p.name, "nobody")
			all, inner := p.saveNamed(s, harness.BusyPage(b, browser, asRoot, work)...)
			found := figures{"own": (all.cpu - inner.cpu).Seconds()}
			if strings.HasPrefix(p.name, "skink") {
				shares := harness.Open(b, s.path(profileFile)).Shares()
				found["unsampled"], found["whole"] = shares.Unsampled, shares.Whole
			}
			return found
		})
		t.addMedians(browser+": the profiler's CPU time, up to named stacks", "%.1f s", "own", results)
		t.addMedians(browser+": CPU time unsampled", "%.2f%%", "unsampled", results)
		t.addMedians(browser+": whole stacks", "%.1f%%", "whole", results)
	}
	t.print()
	fmt.Printf("\nRounds: %d.\n", rounds)
}
