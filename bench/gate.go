//go:build linux

package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/test/harness"
)

func init() {
	sections = append(sections, section{90, "gate", "The answers of diff --runs 7 --fail-above 5", gateAnswers})
}

// gateAnswers counts every exit status as it comes. It is meant to run beside other work.
func gateAnswers(b *bench) {
	fixed := harness.Program(b, "fixed")
	const unchanged = " 300 300 300 300 300"
	changes := []struct {
		name, work string
		perRound   int
		statuses   map[int]int
	}{
		{"none", unchanged, 4, map[int]int{}},
		{"20% in every function", " 360 360 360 360 360", 1, map[int]int{}},
		{"30% in one function of five", " 300 390 300 300 300", 1, map[int]int{}},
	}
	for range b.scaled(10, 1) {
		for _, change := range changes {
			for range b.scaled(change.perRound, 1) {
				result := harness.NewProgram(b, b.skink, "diff", "--runs", "7", "--fail-above", "5", fixed+unchanged, fixed+change.work).Finish()
				if result.Stdout == "" {
					b.Fatalf("status %d: %s", result.Status, result.Stderr)
				}
				change.statuses[result.Status]++
				fmt.Printf("- Change: %s; %s", change.name, result.Stderr)
			}
		}
	}
	t := table{{"Change", "0: no regression", "1: regression", "3: cannot tell"}}
	for _, change := range changes {
		t.add(change.name, strconv.Itoa(change.statuses[0]), strconv.Itoa(change.statuses[1]), strconv.Itoa(change.statuses[3]))
	}
	fmt.Println()
	t.print()
	fmt.Printf("\nLoad average over five minutes: %s.\n", strings.Fields(string(harness.ReadFile(b, "/proc/loadavg")))[1])
}
