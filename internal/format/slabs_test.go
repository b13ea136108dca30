package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skink-profiler/skink/internal/format/firefox"
	"github.com/skink-profiler/skink/test/testenv/profilercli"
)

// container packs slabs, of which the first is the root.
func container(list ...slab) []byte {
	le := binary.LittleEndian
	out := le.AppendUint32(le.AppendUint32(le.AppendUint32([]byte(slabMagic), slabVersion), uint32(len(list))), 0)
	out = append(out, make([]byte, 12*len(list))...)
	for i, s := range list {
		out = append(out, make([]byte, -len(out)&7)...)
		for j, n := range []uint32{s.kind, uint32(len(out)), uint32(len(s.data))} {
			le.PutUint32(out[20+12*i+4*j:], n)
		}
		out = append(out, s.data...)
	}
	return out
}

func TestContainerReadsLikeItsJSON(t *testing.T) {
	t.Parallel()
	const plain = "firefox/testdata/version-75.json"
	root, err := os.ReadFile(plain)
	if err != nil {
		t.Fatal(err)
	}
	for _, pair := range [][2]string{
		{`"prefixOffset": [0, 1, 1, 3]`, `"prefixOffset": {"$s":1}`},
		{`"functionSize": [-1]`, `"functionSize": {"$s":2}`},
		{`"timeDeltas": [1, 1]`, `"timeDeltas": {"$s":3}`},
	} {
		root = bytes.Replace(root, []byte(pair[0]), []byte(pair[1]), 1)
	}
	one := []byte{0, 0, 0, 0, 0, 0, 0xf0, 0x3f}
	path := fileWith(t, string(container(
		slab{slabJSON, root}, slab{1, []byte{0, 1, 1, 3}}, slab{4, []byte{255, 255, 255, 255}},
		slab{slabJSON, []byte(`{"$s":4}`)}, slab{slabFloat64, bytes.Repeat(one, 2)})))
	want, wantErr := Load(plain)
	got, err := Load(path)
	if diff := cmp.Diff(want, got); diff != "" || errors.Join(err, wantErr) != nil {
		t.Errorf("%v (-want +got):\n%s", errors.Join(err, wantErr), diff)
	}
	if self, _ := profilercli.CallTree(t, path, 0).Sum("inner"); self != 1 {
		t.Errorf("the Firefox Profiler finds %v samples in inner, want 1", self)
	}
}

func TestContainerThatHoldsItself(t *testing.T) {
	if _, err := slabsToJSON(container(slab{slabJSON, []byte(`[{"$s":0},{"$s":0}]`)}), maxSize); !errors.Is(err, firefox.ErrCorrupt) {
		t.Errorf("got %v, want it called corrupt", err)
	}
}

func FuzzContainer(f *testing.F) {
	f.Add(container(slab{slabJSON, []byte(`[{"$s":1}]`)}, slab{slabFloat32, []byte{1, 2, 3, 4}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if out, _ := slabsToJSON(data, maxSize); len(out) > 64*len(data) {
			t.Errorf("%d bytes became %d", len(data), len(out))
		}
	})
}
