package kallsyms

import (
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/addr"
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

func FuzzParse(f *testing.F) {
	f.Add(listing, uint64(0xffffffff81000010))
	f.Fuzz(func(t *testing.T, text string, a uint64) {
		if name, _, ok := Parse(strings.NewReader(text)).Lookup(addr.Runtime(a)); ok && !strings.Contains(text, name) {
			t.Errorf("%q is not in the listing", name)
		}
	})
}
