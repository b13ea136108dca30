package disasm_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/disasm"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

var (
	objdumpRow = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t(\S+)[ \t]*(.*)$`)
	target     = regexp.MustCompile(`^(?:\w+, )?(?:#?\d+, )?([0-9a-f]+) <([^>]+)>`)
	synonyms   = map[string]string{
		"jz": "je", "jnz": "jne", "jnbe": "ja", "jnb": "jae", "jnl": "jge", "jnle": "jg", "setz": "sete", "setnz": "setne",
		"cmovz": "cmove", "cmovnz": "cmovne",
	}
)

func TestRowsMatchObjdump(t *testing.T) {
	for _, tc := range []struct {
		name, triple, flags string
		spelled             float64 // the least share of instructions that have a text
	}{
		{"x86-64", "x86_64-linux-gnu", "-march=skylake-avx512 -fcf-protection", 0.9},
		{"i386", "i686-linux-gnu", "-fcf-protection", 1},
		{"arm64", "aarch64-linux-gnu", "-march=armv8.2-a -mbranch-protection=standard", 0.9},
		{"ARM", "arm-linux-gnueabihf", "-marm", 0.7},
		{"Thumb", "arm-linux-gnueabihf", "-mthumb", 0.1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			flags := append(strings.Fields(tc.flags), "--target="+tc.triple, "-O2", "-w", "-fPIC", "-shared", "-nostdlib", "testdata/code.c")
			path := testenv.Compile(t, "code.so", "clang", append(flags, testenv.Linker(t, "lld")...)...)
			file := oracle.Open(t, path)
			text, sets := file.Section(".text"), file.InstructionSets()
			rows := disasm.Code{
				Arch: file.Arch, Start: addr.Rel(text.Addr), Bytes: file.BytesAt(text.Addr),
				IsThumb:    func(a addr.Rel) (bool, bool) { return sets.IsThumb(a.File(0)) },
				FunctionAt: func(a addr.Rel) string { return "at " + a.String() },
			}.Rows(int(text.Size))

			args := []string{"-dz", "-j.text", "--no-show-raw-insn", path}
			if disasm.Syntax(file.Arch) == "Intel" {
				args = append(args, "-Mintel")
			}
			want := objdumpRow.FindAllStringSubmatch(testenv.Output(t, tc.triple+"-objdump", args...), -1)
			if len(rows) != len(want) {
				t.Errorf("%d rows; objdump has %d", len(rows), len(want))
			}
			spelled, targets := 0, 0
			for i, row := range rows[:min(len(rows), len(want))] {
				if at := strconv.FormatUint(uint64(text.Addr)+uint64(row.Offset), 16); at != want[i][1] {
					t.Fatalf("%q is at %s; objdump has %q", row.Text, at, want[i][0])
				}
				if strings.HasPrefix(row.Text, ".inst") || strings.HasPrefix(row.Text, ".byte") {
					continue
				}
				spelled++
				if !sameMnemonic(row.Text, want[i][2], want[i][3]) {
					t.Errorf("%q; objdump has %q", row.Text, want[i][0])
				}
				if to := target.FindStringSubmatch(want[i][3]); to != nil {
					targets++
					name := " <at 0x" + to[1] + ">"
					if strings.HasPrefix(row.Text, "adr") {
						name = ""
					}
					if !strings.HasSuffix(row.Text, " 0x"+to[1]+name) {
						t.Errorf("%q; objdump has %q", row.Text, want[i][0])
					}
				}
			}
			t.Logf("%d of %d rows have a text, %d a target", spelled, len(rows), targets)
			if float64(spelled) < tc.spelled*float64(len(rows)) || targets == 0 {
				t.Error("too few rows have a text or a target")
			}
		})
	}
}

func sameMnemonic(ours, mnemonic, operands string) bool {
	mnemonic = strings.TrimSuffix(strings.TrimSuffix(mnemonic, ".n"), ".w")
	return slices.ContainsFunc(strings.Fields(ours), func(word string) bool {
		padding := word == "nop" && (strings.Contains(operands, "nop") || operands == "ax,ax")
		return word == mnemonic || synonyms[word] == mnemonic || padding
	})
}

// Rows of any bytes follow each other with no gap, and stay within them.
func FuzzRows(f *testing.F) {
	for a := range uint8(4) {
		f.Add(a, uint32(0x1000), []byte("\xf3\x0f\x1e\xfa\x62\xf1\x7c\x48\x10\xb5\x2d\xe9\xf0\x41\xff\xff\xe8"))
		f.Add(a, uint32(0xfffffffe), []byte("\x00\xf0\x00\xf0\x0f"))
	}
	f.Fuzz(func(t *testing.T, kind uint8, start uint32, data []byte) {
		a := arch.AMD64 + arch.Arch(kind%4)
		rows := disasm.Code{
			Arch: a, Start: disasm.Align(a, addr.Rel(start)), Bytes: data,
			IsThumb:    func(at addr.Rel) (bool, bool) { return at&8 != 0, kind&4 != 0 },
			FunctionAt: func(addr.Rel) string { return "" },
		}.Rows(len(data))
		end := 0
		for _, row := range rows {
			if row.Offset != end || row.Size <= 0 || row.Text == "" {
				t.Fatalf("%+v follows %d bytes", row, end)
			}
			end += row.Size
		}
		if end != len(data) {
			t.Fatalf("the rows cover %d of %d bytes", end, len(data))
		}
	})
}
