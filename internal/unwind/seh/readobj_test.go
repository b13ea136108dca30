package seh_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/seh"
	"github.com/skink-profiler/skink/test/testenv"
)

// dumped is what llvm-readobj prints of one entry.
type dumped string

// field returns the number after a name, or zero.
func (d dumped) field(name string) uint64 {
	_, rest, _ := strings.Cut(string(d), " "+name+": ")
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.ParseUint(strings.Trim(line[strings.LastIndex(line, " ")+1:], "()"), 0, 64)
	return n
}

// list returns the lines between a name's brackets.
func (d dumped) list(name string) (lines []string) {
	_, rest, _ := strings.Cut(string(d), " "+name+" [\n")
	for line := range strings.Lines(rest) {
		if line = strings.TrimSpace(line); line == "]" {
			break
		}
		lines = append(lines, line)
	}
	return lines
}

func TestRulesMatchLLVM(t *testing.T) {
	for name, build := range images(true) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, table := open(t, build(t))
			var all []dumped
			byStart := map[uint64]dumped{}
			for _, text := range strings.Split(testenv.Output(t, "llvm-readobj", "--unwind", file.Path), "RuntimeFunction {")[1:] {
				all, byStart[dumped(text).field("StartAddress")] = append(all, dumped(text)), dumped(text)
			}
			coverage, err := table.Coverage()
			if err != nil || coverage.Entries != len(all) || len(all) < 5 {
				t.Fatalf("%d entries (%v); LLVM has %d", coverage.Entries, err, len(all))
			}
			for _, d := range all {
				if file.Arch == arch.ARM64 {
					d.checkARM64(t, table)
				} else {
					d.checkAMD64(t, table, byStart)
				}
			}
			t.Logf("%d entries agree", len(all))
		})
	}
}

// checkAMD64 compares at every offset of the prologue, and at the last byte. A place in a call is in no epilogue.
func (d dumped) checkAMD64(t *testing.T, table *seh.Table, byStart map[uint64]dumped) {
	start, end := d.field("StartAddress"), d.field("EndAddress")
	for offset := range min(d.field("PrologSize")+2, end-start) {
		if offset > d.field("PrologSize") {
			offset = end - start - 1
		}
		m := justCalled(arch.AMD64)
		d.runPrologue(&m, offset, byStart)
		m.check(t, table, rule.Place{Addr: addr.File(start + offset), InCall: true})
	}
}

var amd64Code = regexp.MustCompile(`^(\w+): (\w+) ?(?:reg=(\w+))?,? ?(?:\w+=(\w+))?`)

func (d dumped) runPrologue(m *machine, offset uint64, byStart map[uint64]dumped) (frameBase uint64) {
	if _, parent, ok := strings.Cut(string(d), "Chained {"); ok {
		frameBase = byStart[dumped(parent).field("StartAddress")].runPrologue(m, 1<<32, byStart)
	}
	sp := &m.regs[m.arch.SP()]
	for _, line := range slices.Backward(d.list("UnwindCodes")) {
		parts := amd64Code.FindStringSubmatch(line)
		reg, n := strings.ToLower(parts[3]), m.get(parts[4])
		if m.get(parts[1]) > offset && offset < d.field("PrologSize") {
			continue
		}
		switch parts[2] {
		case "PUSH_NONVOL":
			m.run("pushq " + reg)
			m.set(reg, garbage)
		case "ALLOC_SMALL", "ALLOC_LARGE":
			*sp -= n
		case "SET_FPREG":
			frameBase = *sp
			m.set(reg, *sp+n)
		case "SAVE_NONVOL", "SAVE_NONVOL_FAR":
			m.memory[cmp.Or(frameBase, *sp)+n] = m.get(reg)
			m.set(reg, garbage)
		case "PUSH_MACHFRAME":
			*sp -= 0x1000
			m.memory[*sp], m.memory[*sp+24] = returnAddress, m.callerSP
			if parts[4] == "yes" {
				*sp -= 8
			}
		}
	}
	return frameBase
}

// checkARM64 runs the instructions that LLVM gives for the prologue and for each epilogue.
func (d dumped) checkARM64(t *testing.T, table *seh.Table) {
	start, length := addr.File(d.field("Function")), int(d.field("FunctionLength")/4)
	check := func(m *machine, i int) {
		if i < length {
			m.check(t, table, rule.Place{Addr: start + 4*addr.File(i)})
		}
	}
	own, inherited := instructions(d.list("Prologue"))
	if strings.Contains(string(d), "Fragment: Yes") {
		own, inherited = nil, own
	}
	m := justCalled(arch.ARM64)
	for i, in := range slices.Backward(slices.Concat(own, inherited)) {
		if i < len(own) {
			check(&m, len(own)-1-i)
		}
		m.run(in)
		if strings.HasPrefix(in, "st") { // so that only the slots have the values
			for _, reg := range operand.FindAllString(in[3:strings.Index(in, "[")], -1) {
				m.set(reg, garbage)
			}
		}
	}
	check(&m, len(own))
	runEpilogue := func(lines []string, at func(length int) int) {
		epilogue, _ := instructions(lines)
		// An epilogue may free what the body has allocated below the frame pointer.
		m, ahead := m.fork(), m.fork()
		for _, in := range epilogue {
			ahead.run(in)
		}
		if sp := m.arch.SP(); ahead.regs[sp] > m.callerSP {
			m.regs[sp] -= ahead.regs[sp] - m.callerSP
		}
		for i, in := range append(epilogue, "ret") {
			check(&m, at(len(epilogue)+1)+i)
			m.run(in)
		}
	}
	for _, scope := range strings.Split(string(d), "EpilogueScope {")[1:] {
		runEpilogue(dumped(scope).list("Opcodes"), func(int) int { return int(dumped(scope).field("StartOffset")) })
	}
	if lines := d.list("Epilogue"); lines != nil {
		runEpilogue(lines, func(n int) int { return length - n })
	}
}

var pair = regexp.MustCompile(`^(\w+) x(\d+), x\d+, \[sp(?:, #(\d+))?`)

// instructions returns those before "end_c" and those after it, and spells out what "next" stands for.
func instructions(lines []string) (own, inherited []string) {
	var all []string
	for _, line := range lines {
		if _, text, ok := strings.Cut(line, "; "); ok {
			line = text
		}
		if line != "end" {
			all = append(all, line)
		}
	}
	for i, in := range slices.Backward(all) {
		if strings.HasSuffix(in, " next") {
			parts := pair.FindStringSubmatch(all[i+1])
			reg, _ := strconv.Atoi(parts[2])
			offset, _ := strconv.Atoi(parts[3])
			all[i] = fmt.Sprintf("%s x%d, x%d, [sp, #%d]", parts[1], reg+2, reg+3, offset+16)
		}
	}
	if i := slices.Index(all, "end_c"); i >= 0 {
		return all[:i], all[i+1:]
	}
	return all, nil
}
