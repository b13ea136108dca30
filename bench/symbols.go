//go:build linux

package main

import (
	"bytes"
	"fmt"

	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

func init() {
	sections = append(sections, section{50, "symbols", "Files, lines and inline chains for addresses in libjvm", symbols})
}

func symbols(b *bench) {
	path := oracle.SystemDebugFile(b, "/usr/lib/jvm/java-17-openjdk-*/lib/server/libjvm.so", "openjdk-17-dbg")
	count, rounds := b.scaled(2000, 20), b.scaled(3, 1)
	addresses := randomAddresses(b, path, count)
	type contender struct {
		command []string
		warm    bool
	}
	skink := skinkSymbolize(b, path)
	contenders := []contender{
		{command: skink},
		{command: skink, warm: true},
		{command: llvmSymbolize(b, path)},
	}
	results := interleave(b, rounds, contenders, func(c contender, s scratch) figures {
		if c.warm {
			s.run(addresses, c.command...)
		}
		return s.symbolize(addresses, c.command)
	})

	t := table{{"", "skink, empty cache", "skink, warm cache", "llvm-symbolizer"}}
	t.addMedians(fmt.Sprintf("Time for %d random addresses", count), "%.2f s", "time", results)
	t.addMedians("CPU time", "%.2f s", "cpu", results)
	t.addMedians("Peak memory", "%.0f MB", "memory", results)
	t.print()
	fmt.Printf("\nRounds: %d.\n", rounds)
}

// randomAddresses returns addresses in a binary's code, one a line.
func randomAddresses(b *bench, path string, count int) (addresses []byte) {
	for _, a := range oracle.Addresses(b, oracle.Open(b, path), count) {
		addresses = fmt.Appendf(addresses, "%#x\n", uint64(a))
	}
	return addresses
}

func skinkSymbolize(b *bench, path string) []string {
	return []string{b.skink, "symbolize", "--json", "-e", path}
}

func llvmSymbolize(b *bench, path string) []string {
	return []string{testenv.Tool(b, "llvm-symbolizer"), "--output-style=JSON", "--no-debuginfod", "--obj=" + path}
}

// symbolize measures a command that must answer each line of addresses with one of its own.
func (s scratch) symbolize(addresses []byte, command []string) figures {
	u := s.run(addresses, command...)
	if answers, count := bytes.Count(s.read("stdout"), []byte("\n")), bytes.Count(addresses, []byte("\n")); answers != count {
		s.b.Fatalf("%s gave %d answers for %d addresses", command[0], answers, count)
	}
	return figures{"time": u.wall().Seconds(), "cpu": u.cpu.Seconds(), "memory": u.peakMB()}
}
