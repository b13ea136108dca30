package compact

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv"
)

func assemble(t *testing.T, cpu, source string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "source.s")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	object := testenv.Compile(t, "source.o", "clang", "-c", "--target="+cpu+"-apple-macos11", path)
	return testenv.Compile(t, "library", "ld64.lld", "-dylib", "-arch", cpu, "-platform_version", "macos", "11.0", "11.0", object)
}

// So many different encodings need several pages, with encodings of their own.
func TestPushesInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"rbx", "rbp", "r12", "r13", "r14", "r15"}
	var source strings.Builder
	for i := range 1200 {
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		pushed, size := names[:random.IntN(7)], 16+8*random.IntN(400)
		fmt.Fprintf(&source, "_f%d:\n.cfi_startproc\n", i)
		for n, name := range pushed {
			fmt.Fprintf(&source, "pushq %%%s\n.cfi_def_cfa_offset %d\n", name, 16+8*n)
		}
		fmt.Fprintf(&source, "subq $%d, %%rsp\n.cfi_def_cfa_offset %d\n", size, 8+8*len(pushed)+size)
		for n, name := range slices.Backward(pushed) {
			fmt.Fprintf(&source, ".cfi_offset %%%s, %d\n", name, -16-8*n)
		}
		fmt.Fprintf(&source, "callq *%%rax\naddq $%d, %%rsp\n", size)
		for _, name := range slices.Backward(pushed) {
			fmt.Fprintf(&source, "popq %%%s\n", name)
		}
		source.WriteString("retq\n.cfi_endproc\n")
	}
	path := assemble(t, "x86_64", source.String()+".subsections_via_symbols\n")
	checkEntries(t, path)
	file, table := open(t, path)
	listing := disassemble(t, path)
	for a, want := range trueFrames(file.Arch, listing) {
		var row rule.Row
		err := table.Row(rule.Place{Addr: a}, &row)
		if in := listing[a]; (err == nil) != (in.op == "callq" || in.op == "addq") && in.op != "pushq" && in.op != "subq" {
			t.Fatalf("%s: %s: %v", in.function, in.op, err)
		}
		if problem := want.contradicts(&row); err == nil && problem != "" {
			t.Fatalf("%v: %s, but %s", a, row.Text(file.Arch), problem)
		}
	}
	if table.pageCount() < 2 {
		t.Error("one page holds all entries")
	}
}

const craftedStart = 0x100

// crafted returns a section of one regular page, which lld never writes, with one entry for some code.
func crafted(a arch.Arch, encoding uint32, text []byte) *Table {
	end := craftedStart + uint32(len(text))
	info, _ := binary.Append(nil, binary.LittleEndian, []uint32{
		1, 28, 0, 28, 0, 28, 2,
		craftedStart, 52, 0, end, 0, 0,
		regularPage, 8 | 1<<16, craftedStart, encoding,
	})
	bytesAt := func(at addr.File) []byte { return text[min(uint64(at-craftedStart), uint64(len(text))):] }
	return New(insn.Text{Arch: a, BytesAt: bytesAt}, 0, info, cfi.Section{}, nil)
}

func TestCraftedEntries(t *testing.T) {
	const (
		call, ret, stub = "\xff\xd0", "\xc3", "\xff\x25\x00\x00\x00\x00"
		bl, a64Ret      = "\x40\x00\x00\x94", "\xc0\x03\x5f\xd6"
		passes          = "not covered"
	)
	for _, tc := range []struct {
		name     string
		arch     arch.Arch
		encoding uint32
		text     string
		at       rule.Place
		want     string
	}{
		{"a regular page", arch.AMD64, 0x01010001, call + ret, rule.Place{}, "cfa=fp+16 ra=[cfa-8] rbx=[cfa-24] fp=[cfa-16]"},
		{"past the end", arch.AMD64, 0x01000000, call, rule.Place{Addr: 2, InCall: true}, passes},
		{"no information", arch.AMD64, 0, call + ret, rule.Place{}, passes},
		{"only a handler", arch.ARM64, 0x50000000, a64Ret, rule.Place{}, passes},
		{"a stub in the range", arch.AMD64, 0x01000000, stub + call, rule.Place{}, passes},
		{"an endless loop", arch.AMD64, 0x01000000, "\xeb\xfe", rule.Place{}, passes},
		{"a stack probe", arch.AMD64, 0x02ff0000, call + "\x48\x29\xc4", rule.Place{Addr: 1, InCall: true}, passes},
		{"an outlined call", arch.ARM64, 0x02000000, bl + a64Ret, rule.Place{Addr: 3, InCall: true}, passes},
		{"after an outlined call", arch.ARM64, 0x02000000, "\xfe\x03\x09\xaa" + a64Ret, rule.Place{}, passes},
		{"an outlined call before the frame", arch.ARM64, 0x04000000, bl + "\xfe\x07\x41\xf8", rule.Place{Addr: 3, InCall: true}, passes},
		{"an unknown mode", arch.ARM64, 0x07000000, a64Ret, rule.Place{}, "its mode is unknown"},
		{"seven registers", arch.AMD64, 0x02101c00, ret, rule.Place{}, "registers do not exist"},
		{"a size that is elsewhere", arch.AMD64, 0x03030000, stub + stub, rule.Place{}, "does not point at the size"},
		{"32-bit code", arch.I386, 0x01000000, ret, rule.Place{}, "not supported"},
	} {
		var row rule.Row
		tc.at.Addr += craftedStart
		err := crafted(tc.arch, tc.encoding, []byte(tc.text)).Row(tc.at, &row)
		got := row.Text(tc.arch)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: %s; want %s", tc.name, got, tc.want)
		}
	}
}

func TestCutSectionIsAnError(t *testing.T) {
	whole := crafted(arch.AMD64, 0x02010000, []byte{0xc3})
	for size := range len(whole.data) {
		table := New(whole.text, 0, whole.data[:size], cfi.Section{}, nil)
		err := table.Row(rule.Place{Addr: craftedStart}, new(rule.Row))
		if _, again := table.Coverage(); err == nil || errors.Is(err, rule.ErrNotCovered) || again == nil {
			t.Errorf("cut to %d bytes: %v, and from Coverage %v", size, err, again)
		}
	}
}
