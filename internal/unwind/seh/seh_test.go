package seh_test

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/seh"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

var binaries = flag.String("binaries", "", "more PE files to compare with llvm-readobj, separated by commas")

func textOf(file *object.File) insn.Text {
	return insn.Text{Arch: file.Arch, System: arch.Windows, BytesAt: file.BytesAt}
}

func open(t testing.TB, path string) (*object.File, *seh.Table) {
	file := oracle.Open(t, path)
	return file, seh.New(textOf(file), file.Base, file.ExceptionTable())
}

func assemble(t testing.TB, name string) string {
	triple := map[bool]string{true: foreign.WindowsARM64.Triple, false: foreign.WindowsAMD64.Triple}[strings.HasPrefix(name, "arm64")]
	compiled := testenv.Compile(t, name+".o", "clang", "-c", "--target="+triple, "testdata/"+name+".s")
	testenv.Output(t, "lld-link", "-dll", "-noentry", "-debug:symtab", "-out:"+compiled+".dll", compiled)
	return compiled + ".dll"
}

func wineLibrary(t testing.TB, name string) string {
	path := filepath.Join("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows", name)
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, "Wine is not installed; `make setup` installs it")
	}
	return path
}

func images(withLibraries bool) map[string]func(testing.TB) string {
	built := func(target foreign.Target, options ...foreign.Option) func(testing.TB) string {
		return func(t testing.TB) string { return foreign.Build(t, target, options...).Binary }
	}
	all := map[string]func(testing.TB) string{
		"clang x86-64":   built(foreign.WindowsAMD64),
		"clang arm64":    built(foreign.WindowsARM64),
		"signed arm64":   built(foreign.WindowsARM64, foreign.Size(1, 1), foreign.CompilerFlags("-mbranch-protection=pac-ret", "-fno-omit-frame-pointer")),
		"MinGW":          built(foreign.MinGWAMD64),
		"x86-64 by hand": func(t testing.TB) string { return assemble(t, "amd64") },
		"arm64 by hand":  func(t testing.TB) string { return assemble(t, "arm64") },
	}
	if withLibraries {
		for _, name := range []string{"ntdll.dll", "kernel32.dll"} {
			all[name] = func(t testing.TB) string { return wineLibrary(t, name) }
		}
		for path := range strings.FieldsFuncSeq(*binaries, func(r rune) bool { return r == ',' }) {
			all[filepath.Base(path)] = func(testing.TB) string { return path }
		}
	}
	return all
}

var (
	listed   = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\s+([^<\n]*?)\s*(?:(?://|# |<).*)?$`)
	jumps    = regexp.MustCompile(`^(j\w+|b|b\.\w+|[ct]bn?z)\s.*0x(\w+)$`)
	endsPath = regexp.MustCompile(`^(rep\s+)?(jmpq?|retq?|ud2|int3|b|br|brk|ret|udf)\b`)
)

// TestEveryInstruction runs each function from its entry, along its direct branches.
func TestEveryInstruction(t *testing.T) {
	testenv.Slow(t)
	for name, build := range images(false) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, table := open(t, build(t))
			text, listing := textOf(file), map[addr.File]string{}
			for _, parts := range listed.FindAllStringSubmatch(testenv.Output(t, "llvm-objdump", "-d", "--no-show-raw-insn", file.Path), -1) {
				listing[hex(parts[1])] = parts[2]
			}
			rows := listedRows(table)
			seen := map[addr.File]bool{}
			var run func(a, end addr.File, m machine)
			run = func(a, end addr.File, m machine) {
				for ; a < end && !seen[a]; a += text.Decode(a, 0).Size {
					seen[a] = true
					m.check(t, table, rule.Place{Addr: a})
					m.check(t, rows, rule.Place{Addr: a})
					m.run(listing[a])
					if parts := jumps.FindStringSubmatch(listing[a]); parts != nil {
						if start, size, ok := table.FunctionAt(hex(parts[2])); ok {
							run(hex(parts[2]), start+addr.File(size), m.fork())
						}
					}
					if endsPath.MatchString(listing[a]) {
						break
					}
				}
			}
			for start := range table.Functions() {
				var row, entry rule.Row
				entry.SetEntry(file.Arch)
				// A part of a function starts with a frame, and is reached by a jump.
				if first, size, _ := table.FunctionAt(start); table.Row(rule.Place{Addr: start, InCall: true}, &row) == nil && row.Text(file.Arch) == entry.Text(file.Arch) {
					run(start, first+addr.File(size), justCalled(file.Arch))
				}
			}
			if t.Logf("%d instructions", len(seen)); len(seen) < len(listing)/3 {
				t.Errorf("only %d of %d instructions were reached", len(seen), len(listing))
			}
		})
	}
}

func hex(digits string) addr.File {
	n, _ := strconv.ParseUint(digits, 16, 64)
	return addr.File(n)
}

// rowList answers from what Rows has visited, as a symbol file would.
type rowList struct {
	starts []addr.File
	rows   []rule.Row
}

func listedRows(table *seh.Table) *rowList {
	l := &rowList{}
	for start := range table.Functions() {
		table.Rows(start, func(a addr.File, row *rule.Row) { l.starts, l.rows = append(l.starts, a), append(l.rows, *row) })
	}
	return l
}

func (l *rowList) Row(at rule.Place, row *rule.Row) error {
	after, _ := slices.BinarySearch(l.starts, at.Addr+1)
	*row = l.rows[after-1]
	return nil
}

// gcc describes epilogues in DWARF, so that is a witness for what is read from the code.
func TestEpiloguesMatchDWARF(t *testing.T) {
	t.Parallel()
	file, table := open(t, wineLibrary(t, "kernelbase.dll"))
	data, _ := file.Section(".debug_frame").Data()
	witness, text, compared := cfi.NewDebugFrame(file.Arch, data), textOf(file), 0
	var got, want rule.Row
	for start, size := range table.Functions() {
		for a := start; uint64(a-start) < size; a += max(1, text.Decode(a, 0).Size) {
			if text.Decode(a, 0).IsNop || witness.Row(rule.Place{Addr: a}, &want) != nil {
				continue
			}
			if err := table.Row(rule.Place{Addr: a}, &got); err != nil {
				t.Fatal(err)
			}
			if got.CFA.Reg == want.CFA.Reg {
				if compared++; got.CFA.Offset != want.CFA.Offset {
					t.Fatalf("%v: %s; DWARF has %s", a, got.Text(file.Arch), want.Text(file.Arch))
				}
			}
		}
	}
	if t.Logf("%d instructions", compared); compared < 50_000 {
		t.Errorf("only %d instructions were compared", compared)
	}
}

func labels(t testing.TB, path string) map[string]addr.File {
	at := map[string]addr.File{}
	for line := range strings.Lines(testenv.Output(t, "llvm-nm", path)) {
		fields := strings.Fields(line)
		at[fields[2]] = hex(fields[0])
	}
	return at
}

// These are written as bytes, since LLVM can neither assemble nor dump them all.
func TestRareRecords(t *testing.T) {
	for name, want := range map[string]map[string]string{
		"amd64_rare": {
			"indirect":       "cfa=sp+48 ra=[cfa-8] rbx=[cfa-16]",
			"v2_body":        "cfa=sp+16 ra=[cfa-8] rbx=[cfa-16]",
			"v2_switch":      "cfa=sp+16 ra=[cfa-8] rbx=[cfa-16]",
			"v2_first_exit":  "cfa=sp+8 ra=[cfa-8]",
			"v2_second_exit": "cfa=sp+8 ra=[cfa-8]",
			"circle":         "more than 32 entries are chained",
			"future":         "version 5",
			"unknown":        "unknown unwind code 11",
			"huge":           "too large",
			"gap":            rule.ErrNotCovered.Error(),
		},
		"arm64_rare": {
			"machine":      "cfa=sp+16 ra=[cfa+8] sp=[cfa+0] (signal frame)",
			"context":      "x28=[cfa+232] fp=[cfa+240] lr=[cfa+248] sp=[cfa+256] (signal frame)",
			"cookie":       "cfa=sp+16 ra=lr+0 (signal frame)",
			"cookie_ret":   "cfa=sp+0 ra=lr+0 (signal frame)",
			"scalable":     "cfa=fp+16 ra=[cfa-8] fp=[cfa-16]",
			"unmeasured":   "not fixed",
			"trap":         "unknown unwind code 0xe8",
			"x19_lr_first": "cfa=sp+16 ra=lr+0",
			"x19_lr_body":  "cfa=sp+32 ra=[cfa-8] x19=[cfa-16]",
			"x19_lr_last":  "cfa=sp+16 ra=lr+0",
			"homed":        "cfa=sp+80 ra=lr+0",
		},
	} {
		path := assemble(t, name)
		file, table := open(t, path)
		at := labels(t, path)
		for label, text := range want {
			var row rule.Row
			err := table.Row(rule.Place{Addr: at[label]}, &row)
			if err != nil && !strings.Contains(err.Error(), text) || err == nil && !strings.HasSuffix(row.Text(file.Arch), text) {
				t.Errorf("%s: got %s, %v; want %s", label, row.Text(file.Arch), err, text)
			}
		}
		if coverage, err := table.Coverage(); err == nil || coverage.Entries == 0 {
			t.Errorf("%s: the damage is not reported, or hides the rest: %+v", name, coverage)
		}
	}
}

func TestChainedPartsAreOneFunction(t *testing.T) {
	path := assemble(t, "amd64")
	_, table := open(t, path)
	at := labels(t, path)
	for a := at["chained"]; a < at["chained_end"]; a++ {
		if start, size, _ := table.FunctionAt(a); start != at["chained"] || start+addr.File(size) != at["chained_end"] {
			t.Fatalf("%v lies in %v+%d", a, start, size)
		}
	}
}

// readEverything takes image for the bytes from RVA 0 on.
func readEverything(t *testing.T, isARM64 bool, entries, image []byte) {
	text := insn.Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return image[min(a, addr.File(len(image))):] }}
	if isARM64 {
		text.Arch = arch.ARM64
	}
	table := seh.New(text, 0, entries)
	_, _ = table.Coverage()
	var row rule.Row
	for start, size := range table.Functions() {
		for a := start; uint64(a-start) < min(size, 16); a++ {
			err := table.Row(rule.Place{Addr: a}, &row)
			from, length, ok := table.FunctionAt(a)
			if ok == errors.Is(err, rule.ErrNotCovered) || ok && (a < from || uint64(a-from) >= length) {
				t.Errorf("%v: %v, in %v+%d", a, err, from, length)
			}
			if err == nil && row.Rule(text.Arch).Kind == rule.Outermost {
				t.Errorf("%v passes for the outermost frame", a)
			}
		}
	}
	for start := range table.Functions() {
		table.Rows(start, func(addr.File, *rule.Row) {})
		break
	}
}

type seed struct {
	isARM64        bool
	entries, image []byte
}

func seeds(t testing.TB) (all []seed) {
	for _, name := range []string{"amd64", "amd64_rare", "arm64", "arm64_rare"} {
		file, _ := open(t, assemble(t, name))
		image := make([]byte, file.ImageSize())
		for _, s := range file.Segments {
			copy(image[s.Addr-file.Base:], file.BytesAt(s.Addr))
		}
		all = append(all, seed{file.Arch == arch.ARM64, bytes.Clone(file.ExceptionTable()), image})
	}
	return all
}

func TestCorruptTables(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range seeds(t) {
		const unwindData = 0x2000
		for range 300 {
			entries, image := bytes.Clone(s.entries), bytes.Clone(s.image)
			entries[random.IntN(len(entries))] = byte(random.Uint32())
			for range 10 {
				image[unwindData+random.IntN(200)] = byte(random.Uint32())
			}
			readEverything(t, s.isARM64, entries, image)
		}
	}
}

func FuzzTable(f *testing.F) {
	for _, s := range seeds(f) {
		f.Add(s.isARM64, s.entries, s.image)
	}
	f.Fuzz(readEverything)
}
