//go:build linux

package main

import (
	"fmt"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func init() {
	sections = append(sections, section{65, "labels", "A label's push and pop", labelCost})
}

func labelCost(b *bench) {
	t := table{{"Compiler", "`SKINK_LABEL`", "`SKINK_LABEL_TEXT`, 16 bytes"}}
	for _, compiler := range []string{"gcc", "clang"} {
		program := testenv.Compile(b, "labels_cost", compiler, "-O2", harness.Source("labels_cost.c"))
		var literal, copied series
		for range b.scaled(7, 1) {
			var bare, withLiteral, withText float64 // picoseconds
			_, err := fmt.Sscan(testenv.Output(b, program), &bare, &withLiteral, &withText)
			b.check(err)
			literal, copied = append(literal, withLiteral-bare), append(copied, withText-bare)
		}
		t.add(compiler+" -O2", fmt.Sprintf("%.2f ns", literal.median()/1000), fmt.Sprintf("%.1f ns", copied.median()/1000))
	}
	program := buildGo(b, "golabels")
	var copied series
	for range b.scaled(7, 1) {
		var bare, withText float64
		_, err := fmt.Sscan(testenv.Output(b, program, "cost"), &bare, &withText)
		b.check(err)
		copied = append(copied, withText-bare)
	}
	t.add("Go, `label.Do`", "", fmt.Sprintf("%.1f ns", copied.median()/1000))
	t.print()
}
