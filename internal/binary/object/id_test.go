package object

import (
	"errors"
	"strings"
	"testing"
)

func TestCheckTellsBuildsApart(t *testing.T) {
	const (
		short   = "0123456789abcdef0011223344556677" // 16 bytes: all that a debug ID holds
		buildID = short + "aabbccdd"
		guid    = "67452301AB89EFCD0011223344556677"
		debug   = guid + "0"
		other   = "F7452301AB89EFCD0011223344556677"
	)
	for _, c := range []struct {
		name      string
		kind      Kind
		want, has ID
		differs   string // the part; empty if they are one build
	}{
		{"ELF", ELF, ID{debug, buildID}, ID{debug, buildID}, ""},
		{"ELF, beyond the debug ID", ELF, ID{debug, buildID}, ID{debug, short + "aabbccde"}, "build ID"},
		{"ELF with no build ID", ELF, ID{debug, buildID}, ID{Debug: debug}, "build ID"},
		{"ELF by its debug ID", ELF, ID{Debug: debug}, ID{debug, buildID}, ""},
		{"ELF by another debug ID", ELF, ID{Debug: other + "0"}, ID{debug, buildID}, "debug ID"},
		{"padded by perf", ELF, ID{debug, short + "00000000"}, ID{debug, short}, "build ID"},
		{"cut by perf", ELF, ID{debug, buildID}, ID{debug, buildID + "ee"}, "build ID"},
		{"longer than the file's", ELF, ID{debug, buildID}, ID{debug, short}, "build ID"},
		{"shorter than the file's", ELF, ID{debug, short}, ID{debug, buildID}, "build ID"},
		{"zeros are not the lack of one", ELF, ID{Code: strings.Repeat("0", 40)}, ID{}, "build ID"},
		{"no ID on either side", ELF, ID{}, ID{}, "debug ID"},
		{"Mach-O", MachO, ID{debug, guid}, ID{debug, guid}, ""},
		{"another Mach-O", MachO, ID{Code: guid}, ID{other + "0", other}, "UUID"},
		{"a stripped PE", PE, ID{debug, "5F3A10002a000"}, ID{debug, "5F3A10001c000"}, ""},
		{"a PE with the same stamp", PE, ID{debug, "5F3A10002a000"}, ID{other + "0", "5F3A10002a000"}, "debug ID"},
		{"a PE with no PDB", PE, ID{Code: "5F3A10002a000"}, ID{debug, "5F3A10002a000"}, ""},
		{"another PE with no PDB", PE, ID{debug, "5F3A10002a000"}, ID{Code: "5F3A10012a000"}, "code ID"},
		{"a PDB", PDB, ID{guid + "1A", "5F3A10002a000"}, ID{Debug: guid + "01A"}, ""},
		{"a PDB of another link", PDB, ID{Debug: guid + "1"}, ID{Debug: guid + "2"}, "age"},
		{"another PDB", PDB, ID{Debug: guid + "1"}, ID{Debug: other + "1"}, "GUID"},
		{"a symbol file with no code ID", Described, ID{debug, buildID}, ID{Debug: debug}, ""},
		{"a symbol file", Described, ID{debug, buildID}, ID{debug, buildID}, ""},
		{"a symbol file, beyond the debug ID", Described, ID{debug, buildID}, ID{debug, short + "aabbccde"}, "build ID"},
		{"another symbol file", Described, ID{debug, buildID}, ID{other + "0", buildID}, "debug ID"},
		{"a symbol file by its code ID", Described, ID{Code: "5F3A10002a000"}, ID{debug, "5F3A10002a000"}, ""},
		{"another by its code ID", Described, ID{Code: "5F3A10002a000"}, ID{Debug: debug}, "code ID"},
	} {
		cases := []func(string) string{strings.ToLower, strings.ToUpper}
		for i := range 4 {
			ours, theirs := cases[i/2], cases[i%2]
			err := ID{ours(c.want.Debug), ours(c.want.Code)}.Check(ID{theirs(c.has.Debug), theirs(c.has.Code)}, c.kind)
			if got, _ := errors.AsType[*OtherBuildError](err); (err == nil) != (c.differs == "") || err != nil && (got == nil || got.Part != c.differs) {
				t.Errorf("%s: got %v, want a difference in %q", c.name, err, c.differs)
			}
		}
	}
}

func TestRestoredUndoesOnlyWhatPerfDoes(t *testing.T) {
	const twenty = "0123456789abcdef0011223344556677aabbccdd"
	zeros := strings.Repeat("0", 40)
	for _, c := range []struct {
		stated, has string
		same        bool
	}{
		{twenty[:16] + zeros[16:], twenty[:16], true},
		{twenty, twenty + "ee", true},
		{twenty[:16], twenty, false},
		{twenty, twenty[:16], false},
		{zeros, "", false},
		{"", zeros, false},
	} {
		has := ID{Debug: "1", Code: c.has}
		if got := (ID{Code: c.stated}).Restored(has); (got == has) != c.same {
			t.Errorf("%q, for a file with %q, became %v", c.stated, c.has, got)
		}
	}
}
