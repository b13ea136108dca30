package cfi_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestRowsMatchReadelf(t *testing.T) {
	built := func(compiler string, flags ...string) func(*testing.T) string {
		return func(t *testing.T) string { return build(t, compiler, flags...) }
	}
	installed := func(name string) func(*testing.T) string {
		return func(t *testing.T) string {
			return strings.TrimSpace(testenv.Output(t, "gcc", "-print-file-name="+name))
		}
	}
	for name, path := range map[string]func(*testing.T) string{
		"libc":                    installed("libc.so.6"),
		"libstdc++":               installed("libstdc++.so.6"),
		"no search table":         built("gcc", "-static"),
		"compressed .debug_frame": built("gcc", "-g", "-gz", "-fno-asynchronous-unwind-tables"),
		"64-bit .debug_frame":     built("clang", "-g", "-gdwarf64", "-fno-asynchronous-unwind-tables"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compareWithReadelf(t, open(t, path(t)))
		})
	}
}

func build(t testing.TB, compiler string, flags ...string) string {
	if arch.Host() != arch.AMD64 {
		testenv.Skip(t, testenv.NotAMD64)
	}
	return testenv.Compile(t, "awkward", compiler, append(flags, "-O2", "-pthread", "../testdata/awkward.c")...)
}

func open(t testing.TB, path string) *object.File {
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func section(t testing.TB, file *object.File, name string) cfi.Section {
	s := file.Section(name)
	if s == nil {
		return cfi.Section{}
	}
	data, err := s.Data()
	if err != nil {
		t.Fatal(err)
	}
	return cfi.Section{Addr: s.Addr, Data: data}
}

var amd64Names = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 ra")

func compareWithReadelf(t *testing.T, file *object.File) {
	if file.Arch != arch.AMD64 {
		testenv.Skip(t, testenv.NotAMD64)
	}
	header, _ := cfi.ParseHeader(file.Arch, section(t, file, ".eh_frame_hdr"))
	tables := map[string]*cfi.Table{
		".eh_frame":    cfi.NewEHFrame(file.Arch, section(t, file, ".eh_frame"), header),
		".debug_frame": cfi.NewDebugFrame(file.Arch, section(t, file, ".debug_frame").Data),
	}
	var table *cfi.Table
	var columns []string
	var start, end uint64
	entries, rows := map[*cfi.Table]int{}, 0
	for line := range strings.Lines(testenv.Output(t, "readelf", "--debug-dump=frames-interp,no-follow-links", file.Path)) {
		// A register that is in another shows as "r5 (rdi)".
		fields := slices.DeleteFunc(strings.Fields(line), func(f string) bool { return f[0] == '(' })
		switch {
		case len(fields) < 3:
		case fields[0] == "Contents":
			table = tables[fields[3]]
		case fields[0] == "LOC":
			columns = fields[2:]
		case slices.Contains(fields, "CIE"), slices.Contains(fields, "ZERO"):
			start, end = 0, 0
		case slices.Contains(fields, "FDE"):
			if _, err := fmt.Sscanf(fields[5], "pc=%x..%x", &start, &end); err != nil {
				t.Fatal(line, err)
			}
			if start == end {
				continue
			}
			entries[table]++
			if got, size, ok := table.FunctionAt(addr.File(end - 1)); !ok || uint64(got) != start || size != end-start {
				t.Errorf("FunctionAt(%#x) = %v, %d, %v; readelf says %s", end-1, got, size, ok, line)
			}
		default:
			at, err := strconv.ParseUint(fields[0], 16, 64)
			if err != nil || at < start || at >= end {
				continue
			}
			var row rule.Row
			err = table.Row(rule.Place{Addr: addr.File(at)}, &row)
			if got := readelfRow(&row, columns); err != nil || !slices.Equal(got, fields[1:]) {
				t.Fatalf("at %#x: %v, %v; readelf says %v for %v", at, got, err, fields[1:], columns)
			}
			rows++
		}
	}
	for name, table := range tables {
		if got, err := table.Coverage(); err != nil || got.Entries != entries[table] {
			t.Errorf("%s: %+v, %v; readelf lists %d entries", name, got, err, entries[table])
		}
	}
	if t.Logf("%d rows agree", rows); rows < 50 {
		t.Error("too few rows")
	}
}

func readelfRow(row *rule.Row, columns []string) []string {
	cells := []string{"exp"}
	if row.CFA.How == rule.InRegister {
		cells[0] = fmt.Sprintf("%s%+d", amd64Names[row.CFA.Reg], row.CFA.Offset)
	}
	for _, name := range columns {
		l := row.Regs[slices.Index(amd64Names, name)]
		cells = append(cells, [...]string{
			rule.Same: "u", rule.Undefined: "u", rule.AtExpression: "exp", rule.IsExpression: "vexp",
			rule.AtCFA: fmt.Sprintf("c%+d", l.Offset), rule.IsCFA: fmt.Sprintf("v%+d", l.Offset), rule.InRegister: fmt.Sprint("r", l.Reg),
		}[l.How])
	}
	return cells
}

func FuzzTable(f *testing.F) {
	file := open(f, build(f, "gcc", "-g", "-fno-asynchronous-unwind-tables"))
	header, frames := section(f, file, ".eh_frame_hdr"), section(f, file, ".eh_frame")
	text := file.Section(".text")
	for at := uint64(text.Addr); at < uint64(text.Addr)+text.Size; at += 200 {
		f.Add(header.Data, frames.Data, at)
		f.Add([]byte{}, section(f, file, ".debug_frame").Data, at)
	}
	f.Fuzz(func(t *testing.T, headerData, data []byte, at uint64) {
		h, _ := cfi.ParseHeader(arch.AMD64, cfi.Section{Addr: header.Addr, Data: headerData})
		for _, table := range []*cfi.Table{cfi.NewEHFrame(arch.AMD64, cfi.Section{Addr: frames.Addr, Data: data}, h), cfi.NewDebugFrame(arch.AMD64, data)} {
			var row rule.Row
			err := table.Row(rule.Place{Addr: addr.File(at)}, &row)
			start, size, ok := table.FunctionAt(addr.File(at))
			if ok && (at-uint64(start) >= size || errors.Is(err, rule.ErrNotCovered)) || !ok && err == nil {
				t.Errorf("at %#x: function %v+%d (%v), but row error %v", at, start, size, ok, err)
			}
			if coverage, _ := table.Coverage(); ok && coverage.Entries == 0 {
				t.Error("found an entry in a table that has none")
			}
		}
	})
}
