//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
)

func init() {
	sections = append(sections, section{51, "foreign", "Files, lines and inline chains from a dSYM and from a PDB", foreignSymbols})
}

func foreignSymbols(b *bench) {
	count, rounds := b.scaled(2000, 20), b.scaled(9, 1)
	t := table{{"", "skink", "llvm-symbolizer", "Ratio"}}
	for _, kind := range []struct {
		name   string
		target foreign.Target
		copies int
	}{
		{"Small dSYM", foreign.MacARM64, b.scaled(4, 1)},
		{"Large dSYM", foreign.MacARM64, b.scaled(32, 2)},
		{"Small PDB", foreign.WindowsAMD64, b.scaled(4, 1)},
		{"Large PDB", foreign.WindowsAMD64, b.scaled(32, 2)},
	} {
		p := copiedProgram(b, kind.target, kind.copies)
		info, err := os.Stat(p.Debug)
		b.check(err)
		addresses := randomAddresses(b, p.Binary, count)
		commands := [][]string{skinkSymbolize(b, p.Binary), llvmSymbolize(b, p.Binary)}
		results := interleave(b, rounds, commands, func(command []string, s scratch) figures {
			measured := s.symbolize(addresses, command)
			// A tool that misses the debug file is quick for the wrong reason.
			if !bytes.Contains(s.read("stdout"), []byte("unit.cc")) {
				b.Fatalf("%s names no source file from %s", command[0], p.Debug)
			}
			return measured
		})
		row := func(title, format, figure string) {
			t.addMedians(kind.name+title, format, figure, results)
			t[len(t)-1] = append(t[len(t)-1], fmt.Sprintf("%.1f×", results[1][figure].median()/results[0][figure].median()))
		}
		row(fmt.Sprintf(" of %.0f MB: time for %d random addresses", float64(info.Size())/1e6, count), "%.3f s", "time")
		row(": CPU time", "%.3f s", "cpu")
		row(": peak memory", "%.0f MB", "memory")
	}
	t.print()
	fmt.Printf("\nRounds: %d.\n", rounds)
}

// copiedProgram links copies of four units of 320 functions, since to compile as many would take minutes.
// Each copy is in another namespace, so each function still has a name of its own.
func copiedProgram(b *bench, target foreign.Target, copies int) foreign.Program {
	const units = 4
	objects := foreign.Build(b, target, foreign.Size(units, b.scaled(64, 1))).Objects
	dir := testenv.TempDir(b)
	var inputs []string
	for _, object := range objects[len(objects)-units:] {
		data, err := os.ReadFile(object)
		b.check(err)
		for n := range copies {
			namespace, renamed := fmt.Sprintf("a%02d", n), data
			for _, spelling := range []string{"3%s", "%s@", "%s::"} { // mangled in both ways, and plain
				renamed = bytes.ReplaceAll(renamed, fmt.Appendf(nil, spelling, "app"), fmt.Appendf(nil, spelling, namespace))
			}
			for _, before := range []string{"_Z5", "?"} { // the unit's one function outside the namespace
				renamed = bytes.ReplaceAll(renamed, []byte(before+"unit"), []byte(before+"u"+namespace))
			}
			path := filepath.Join(dir, namespace+filepath.Base(object))
			b.check(os.WriteFile(path, renamed, 0o644))
			inputs = append(inputs, path)
		}
	}
	if target.Toolchain == foreign.MSVC {
		inputs = append(inputs, "-opt:noref") // nothing calls the copies
	}
	return foreign.Build(b, target, foreign.In(dir), foreign.Size(1, 1), foreign.LinkerFlags(inputs...))
}
