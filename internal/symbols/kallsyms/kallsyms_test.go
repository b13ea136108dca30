package kallsyms

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
)

const listing = "0000000000000000 A hidden\n" +
	"ffffffff81000000 T first\nffffffff81000000 T alias\n" +
	"ffffffff81000100 D data\n" +
	"ffffffffc0000000 t in_module\t[ext4]\r\n" +
	"ffffffff81000200 t second\nffffffff81000300 T _etext\n"

func TestLookup(t *testing.T) {
	table := Parse(strings.NewReader(listing))
	for a, want := range map[addr.Runtime]string{
		0x10: "", 0xffffffff810000ff: "first", 0xffffffff81000100: "", 0xffffffff81000200: "second",
		0xffffffff81000301: "", 0xffffffffc0000010: "in_module", 0xffffffffc1000000: "",
	} {
		if got, _, _ := table.Lookup(a); got != want {
			t.Errorf("Lookup(%v) = %q, want %q", a, got, want)
		}
	}
}

func TestNamesSpanManyBlocks(t *testing.T) {
	const count, base = 20_000, 0xc0000000 // as a 32-bit kernel lists them
	var text strings.Builder
	for i := range int64(count) {
		fmt.Fprintf(&text, "%08x D data\n%08[1]x t function_%[2]d\n%08[1]x t alias\n", base+16*i, i)
	}
	table := Parse(strings.NewReader(text.String()))
	for i := range addr.Runtime(count) {
		if name, offset, _ := table.Lookup(base + 16*i + 3); name != fmt.Sprint("function_", int(i)) || offset != 3 {
			t.Fatalf("symbol %d is %s+%d", i, name, offset)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(listing, uint64(0xffffffff81000010))
	f.Fuzz(func(t *testing.T, text string, a uint64) {
		if name, _, ok := Parse(strings.NewReader(text)).Lookup(addr.Runtime(a)); ok && !strings.Contains(text, name) {
			t.Errorf("%q is not in the listing", name)
		}
	})
}
