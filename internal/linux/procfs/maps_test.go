package procfs

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const someMaps = "55d0c8a00000-55d0c8a21000 r-xp 00002000 fe:10 1311     /opt/mes données/a\\012b (deleted)\n" +
	"7f0000000000-7f0000001000 rw-p 00000000 00:00 0 \n" +
	"not a mapping\n" +
	"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0   [vsyscall]"

func TestParseMaps(t *testing.T) {
	want := []Mapping{
		{
			Start: 0x55d0c8a00000, End: 0x55d0c8a21000, Offset: 0x2000, Readable: true, Executable: true,
			Device: Device(0xfe, 0x10), Inode: 1311, Path: "/opt/mes données/a\nb (deleted)",
		},
		{Start: 0x7f0000000000, End: 0x7f0000001000, Readable: true, Writable: true},
		{Start: 0xffffffffff600000, End: 0xffffffffff601000, Executable: true, Path: "[vsyscall]"},
	}
	if diff := cmp.Diff(want, ParseMaps(someMaps)); diff != "" {
		t.Error(diff)
	}
}

func FuzzParseMaps(f *testing.F) {
	f.Add(someMaps)
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range ParseMaps(text) {
			if m.Start >= m.End {
				t.Errorf("empty mapping %+v", m)
			}
		}
	})
}
