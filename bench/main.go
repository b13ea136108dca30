//go:build linux

// Bench measures skink beside its peers, all in one run, and prints Markdown tables.
//
//	go run ./bench [-quick] [section...]
//
// Each section is a file that adds itself to sections. docs/performance.md explains the methods.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// section is one question and the code that answers it.
type section struct {
	order       int // sections run from low to high
	name, title string
	run         func(*bench)
}

var sections []section

func main() {
	slices.SortFunc(sections, func(a, b section) int { return cmp.Compare(a.order, b.order) })
	quick := flag.Bool("quick", false, "run everything once and briefly, to see that it works")
	flag.Usage = printUsage
	flag.Parse()

	chosen := sections
	if flag.NArg() > 0 {
		chosen = nil
	}
	names := flag.Args()
	if i := slices.Index(names, "targets"); i >= 0 {
		names = slices.Replace(names, i, i+1, targetSections...)
	}
	for _, name := range names {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
		if i < 0 {
			fmt.Fprintf(os.Stderr, "bench: there is no section called %q\n", name)
			printUsage()
			os.Exit(2)
		}
		chosen = append(chosen, sections[i])
	}
	if !attempt(bench{quick: *quick, verdicts: &table{}}, func(b *bench) { runSections(b, chosen) }) {
		os.Exit(1)
	}
}

func printUsage() {
	fmt.Fprintln(os.Stderr, "usage: go run ./bench [-quick] [section...]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "sections:")
	for _, s := range sections {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", s.name, s.title)
	}
	fmt.Fprintf(os.Stderr, "  %-10s Short for: %s\n", "targets", strings.Join(targetSections, " "))
}

func runSections(b *bench, chosen []section) {
	start := time.Now()
	var err error
	b.skink, err = harness.Build(testenv.TempDir(b))
	b.check(err)
	b.measurer = harness.Program(b, "measure")
	printMachine(b)

	var failed []string
	for _, s := range chosen {
		fmt.Printf("\n## %s\n\n", s.title)
		if !attempt(*b, s.run) {
			failed = append(failed, s.name)
		}
	}
	b.printVerdicts()
	fmt.Printf("\nThe run took %s.\n", time.Since(start).Round(time.Second))
	if len(failed) > 0 {
		b.Fatalf("%s", strings.Join(failed, ", "))
	}
}
