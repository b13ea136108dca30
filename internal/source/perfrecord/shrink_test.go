package perfrecord

import (
	"encoding/binary"
	"reflect"
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
)

// roomySample has used bytes of stack in room for 4096.
func roomySample(used uint64) Record {
	const stackFields = 32
	record := compatSample()
	record = binary.LittleEndian.AppendUint64(record[:len(record)-stackFields], 4096)
	return binary.LittleEndian.AppendUint64(append(record, slices.Repeat([]byte{1, 2, 3, 4}, 1024)...), used)
}

func shrink(t *testing.T, layout *Layout, record Record) Record {
	t.Helper()
	all, hole, stack := layout.AppendShrunk([]byte("earlier"), record)
	copy(hole, stack)
	shrunk := Record(all[len("earlier"):])
	var before, after Sample
	refused := layout.Sample(record, &before) != nil
	if refused != (layout.Sample(shrunk, &after) != nil) || !reflect.DeepEqual(before, after) || len(shrunk) > len(record) {
		t.Errorf("%d bytes that held %+v became %d that hold %+v", len(record), before, len(shrunk), after)
	}
	return shrunk
}

func TestShrinkingKeepsASample(t *testing.T) {
	for _, used := range []uint64{0, 8, 13, 4080, 4088, 4095, 4096, 1<<64 - 1} {
		record := roomySample(used)
		if shrunk := shrink(t, &armLayout, record); used < 4088 && (len(shrunk) > len(record)-4096+int(used)+8 || shrunk.Size() != len(shrunk)) {
			t.Errorf("with %d bytes used, the record has %d and says %d", used, len(shrunk), shrunk.Size())
		}
	}
}

func FuzzShrink(f *testing.F) {
	f.Add([]byte(compatSample()), armLayout.Fields, armLayout.RegsMask)
	f.Fuzz(func(t *testing.T, data []byte, fields, mask uint64) {
		if len(data) >= HeaderSize {
			shrink(t, &Layout{Arch: arch.AMD64, Fields: fields, RegsMask: mask}, data)
		}
	})
}
