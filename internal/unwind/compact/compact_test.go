package compact

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind/analysis"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
)

func open(t testing.TB, path string) (*object.File, *Table) {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	info, err := file.Section("__unwind_info").Data()
	if len(info) == 0 {
		t.Fatalf("%s has no __unwind_info: %v", path, err)
	}
	return file, withInfo(file, info)
}

func withInfo(file *object.File, info []byte) *Table {
	var frames cfi.Section
	if s := file.Section(".eh_frame"); s != nil {
		frames.Addr = s.Addr
		frames.Data, _ = s.Data()
	}
	text := insn.Text{Arch: file.Arch, BytesAt: file.BytesAt}
	return New(text, file.Base, info, frames, analysis.New(analysis.Binary{Text: text}))
}

// eachBuild runs a test on the program with and without frame pointers. Without, arm64 needs DWARF.
func eachBuild(t *testing.T, test func(t *testing.T, path string)) {
	t.Helper()
	for _, target := range foreign.AppleTargets {
		t.Run(target.Name, func(t *testing.T) { test(t, foreign.Build(t, target).Binary) })
		t.Run(target.Name+"-frameless", func(t *testing.T) {
			test(t, foreign.Build(t, target, foreign.CompilerFlags("-fomit-frame-pointer")).Binary)
		})
	}
}

func hex(text string) uint64 {
	n, _ := strconv.ParseUint(text, 16, 64)
	return n
}

var dumpedEntry = regexp.MustCompile(`function offset=0x(\w+), encoding(?:\[\d+\])?=0x(\w+)`)

func checkEntries(t *testing.T, path string) {
	t.Helper()
	file, table := open(t, path)
	dumped := dumpedEntry.FindAllStringSubmatch(testenv.Output(t, "llvm-objdump", "--unwind-info", path), -1)
	described := 0
	for i, m := range dumped {
		start, encoding := file.Base+addr.File(hex(m[1])), uint32(hex(m[2]))
		if i+1 < len(dumped) && dumped[i+1][1] == m[1] {
			continue
		}
		e, err := table.find(start)
		if last, _ := table.find(e.end - 1); err != nil || e.start != start || e.encoding != encoding || last != e {
			t.Errorf("at %v: %+v, %v; llvm-objdump has the encoding %#x", start, e, err, encoding)
		}
		if e.mode() != noInformation {
			described++
		}
	}
	if coverage, err := table.Coverage(); err != nil || coverage.Entries != described || described == 0 {
		t.Errorf("Coverage() = %+v, %v; llvm-objdump has %d entries", coverage, err, described)
	}
	t.Logf("%d entries in %d pages", len(dumped), table.pageCount())
}

func TestEntriesMatchLLVM(t *testing.T) { eachBuild(t, checkEntries) }

// instruction is one that llvm-objdump lists.
type instruction struct {
	at, next addr.File
	function string
	op, args string
}

var (
	dumpedLabel       = regexp.MustCompile(`^\w+ <(.*)>:$`)
	dumpedInstruction = regexp.MustCompile(`^ *(\w+):\s+(\S+)\s*([^;#]*(?:#[-0-9][^;#]*)*)`)
)

func disassemble(t *testing.T, path string) map[addr.File]*instruction {
	t.Helper()
	all := map[addr.File]*instruction{}
	function, previous := "", &instruction{}
	for _, line := range strings.Split(testenv.Output(t, "llvm-objdump", "-d", "--section=__text", "--no-show-raw-insn", "--no-print-imm-hex", path), "\n") {
		if m := dumpedLabel.FindStringSubmatch(line); m != nil {
			function = m[1]
		} else if m := dumpedInstruction.FindStringSubmatch(line); m != nil {
			in := &instruction{at: addr.File(hex(m[1])), function: function, op: m[2], args: strings.TrimSpace(m[3])}
			all[in.at], previous.next, previous = in, in.at, in
		}
	}
	return all
}

func checkEveryInstruction(t *testing.T, path string) {
	t.Helper()
	file, table := open(t, path)
	listing := disassemble(t, path)
	listed := map[addr.File]rule.Row{}
	for start, size := range table.Functions() {
		var starts []addr.File
		var rows []rule.Row
		table.Rows(start, func(at addr.File, row *rule.Row) { starts, rows = append(starts, at), append(rows, *row) })
		for a := start; a < start+addr.File(size); a++ {
			if after, _ := slices.BinarySearch(starts, a+1); listing[a] != nil {
				listed[a] = rows[after-1]
			}
		}
	}
	var byTable, byAnalysis, calls int
	truth := trueFrames(file.Arch, listing)
	for a, want := range truth {
		in := listing[a]
		check := func(source string, row *rule.Row) {
			t.Helper()
			if problem := want.contradicts(row); problem != "" {
				t.Errorf("%s: %v %s %s: %s gives %s, but %s", in.function, a, in.op, in.args, source, row.Text(file.Arch), problem)
			}
		}
		var row rule.Row
		if err := table.Row(rule.Place{Addr: a}, &row); err == nil {
			byTable++
			check("the table", &row)
		} else if !errors.Is(err, rule.ErrNotCovered) {
			t.Errorf("%s: %v", in.function, err)
		} else if table.analysis.Row(rule.Place{Addr: a}, &row) == nil {
			byAnalysis++
			check("analysis", &row)
		}
		if row := listed[a]; row.CFA.How != rule.Same {
			check("the list", &row)
		}
		if _, _, covered := table.FunctionAt(a); covered && in.isCall() {
			calls++
			if err := table.Row(rule.Place{Addr: in.next - 1, InCall: true}, &row); err != nil {
				t.Errorf("%s: in the call at %v: %v", in.function, a, err)
			} else {
				check("the table, in the call,", &row)
			}
		}
	}
	t.Logf("of %d instructions the table gives %d and analysis %d; %d calls", len(truth), byTable, byAnalysis, calls)
	if byTable < len(truth)*6/10 || byTable+byAnalysis < len(truth)*99/100 || calls == 0 {
		t.Error("too few instructions have a row")
	}
}

func TestRowsAreTrueAtEveryInstruction(t *testing.T) { eachBuild(t, checkEveryInstruction) }

// The compiler writes both kinds of table for x86-64, and the objects keep the DWARF that the linker drops.
func TestBodiesMatchDWARF(t *testing.T) {
	for _, flags := range [][]string{nil, {"-fomit-frame-pointer"}} {
		p := foreign.Build(t, foreign.MacAMD64, foreign.CompilerFlags(flags...))
		_, table := open(t, p.Binary)
		linked, compared := functionsOf(t, p.Binary), 0
		for _, path := range p.Objects {
			bodies := dwarfBodies(t, path)
			for name, at := range functionsOf(t, path) {
				var row rule.Row
				e, err := table.find(linked[name])
				start, size, _ := table.bounds(e, linked[name])
				if err = cmp.Or(err, table.decode(&e, start+addr.File(size)-1, &row)); err != nil {
					t.Fatalf("%s has no row: %v", name, err)
				}
				if got, want := llvmText(&row), bodies[at]; got != want {
					t.Errorf("%s: %s; DWARF says %s", name, got, want)
				}
				compared++
			}
		}
		if compared < 50 {
			t.Errorf("only %d functions were compared", compared)
		}
	}
}

func functionsOf(t *testing.T, path string) map[string]addr.File {
	t.Helper()
	all := map[string]addr.File{}
	for _, m := range regexp.MustCompile(`(?m)^(\w+) [Tt] (_\S+)$`).FindAllStringSubmatch(testenv.Output(t, "llvm-nm", path), -1) {
		all[m[2]] = addr.File(hex(m[1]))
	}
	return all
}

// dwarfBodies returns the last row of each FDE, by the address of its function.
func dwarfBodies(t *testing.T, path string) map[addr.File]string {
	t.Helper()
	all := map[addr.File]string{}
	var start addr.File
	pattern := regexp.MustCompile(`FDE cie=\w+ pc=(\w+)|0x\w+: (CFA=.*)`)
	for _, m := range pattern.FindAllStringSubmatch(testenv.Output(t, "llvm-dwarfdump", "--eh-frame", path), -1) {
		if m[1] != "" {
			start = addr.File(hex(m[1]))
		} else {
			all[start] = m[2]
		}
	}
	return all
}

func llvmText(row *rule.Row) string {
	names := map[arch.Reg]string{3: "RBX", 6: "RBP", 7: "RSP", 12: "R12", 13: "R13", 14: "R14", 15: "R15", 16: "RIP"}
	var parts []string
	for reg, l := range row.Regs {
		if l.How != rule.Same {
			parts = append(parts, fmt.Sprintf("%s=[CFA%+d]", names[arch.Reg(reg)], l.Offset))
		}
	}
	return fmt.Sprintf("CFA=%s%+d: %s", names[row.CFA.Reg], row.CFA.Offset, strings.Join(parts, ", "))
}

func FuzzTable(f *testing.F) {
	var files []*object.File
	for _, target := range foreign.AppleTargets {
		file, table := open(f, foreign.Build(f, target, foreign.CompilerFlags("-fomit-frame-pointer")).Binary)
		files = append(files, file)
		f.Add(slices.Clone(table.data[:min(len(table.data), 1024)]), uint16(0x900))
	}
	f.Fuzz(func(_ *testing.T, info []byte, offset uint16) {
		for _, file := range files {
			table, a := withInfo(file, info), file.Base+addr.File(offset)
			var row rule.Row
			_ = table.Row(rule.Place{Addr: a}, &row)
			_ = table.Row(rule.Place{Addr: a, InCall: true}, &row)
			_, _ = table.Coverage()
			for range table.Functions() {
			}
			if start, size, ok := table.FunctionAt(a); ok && size < 256 {
				table.Rows(start, func(addr.File, *rule.Row) {})
			}
		}
	})
}
