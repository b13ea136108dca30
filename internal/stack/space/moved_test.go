package space

import (
	"bytes"
	"os"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/unwind"
)

func TestOnlyABinarysOwnCodeIsAlike(t *testing.T) {
	self, _ := os.Executable()
	file, err := object.Open(self)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	const base = 0x1000_0000
	start := base + addr.Runtime(file.Entry-file.Base) - 0x1000
	r := unwind.Region{Start: start, End: start + 0x2000, Base: base, Owner: &Binary{Module: module.New(file, nil)}}
	shifted := func(by addr.File) Memory {
		return func(a addr.Runtime, buf []byte) int { return copy(buf, file.BytesAt(file.Base+addr.File(a-base)+by)) }
	}
	for name, c := range map[string]struct {
		read Memory
		want Likeness
	}{
		"a copy":           {shifted(0), Alike},
		"other code":       {shifted(0x1000), Unlike},
		"with breakpoints": {func(a addr.Runtime, buf []byte) int { n := shifted(0)(a, buf); buf[0] = 0xcc; return n }, Alike},
		"not yet filled":   {func(_ addr.Runtime, buf []byte) int { return copy(buf, bytes.Repeat([]byte{0}, len(buf))) }, Untold},
		"gone":             {func(addr.Runtime, []byte) int { return 0 }, Untold},
	} {
		if got := Compare(&r, c.read); got != c.want {
			t.Errorf("%s: likeness %d, want %d", name, got, c.want)
		}
	}
}
