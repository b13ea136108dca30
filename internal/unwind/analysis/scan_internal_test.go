package analysis

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

func TestListsFindWhatAScanDoes(t *testing.T) {
	const base, size = 0x12345, 3*scanReach/2 + 77
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, size)
	opcodes := []string{"\xe8", "\xe9", "\x0f\x84"}
	var targets []addr.File
	for i := range 30 {
		target := random.IntN(size)
		targets = append(targets, base+addr.File(target))
		for _, at := range []int{random.IntN(size - 6), random.IntN(size - 6), (1+i%6)*stretchSize - base - i/6} {
			end := at + copy(text[at:], opcodes[random.IntN(3)]) + 4
			binary.LittleEndian.PutUint32(text[end-4:], uint32(target-end))
		}
	}
	fresh := func() *analyzer {
		z := New(Binary{Text: insn.Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return text[min(a-base, size):] }}}).(*analyzer)
		z.begin()()
		return z
	}
	z, jumps := fresh(), 0
	for _, target := range targets {
		got, want := z.referencesTo(target), fresh().referencesTo(target)
		if jumps += len(want.jumps); !reflect.DeepEqual(got, want) {
			t.Errorf("to %v: %+v, want %+v", target, got, want)
		}
	}
	if len(z.stretches) == 0 || jumps < len(targets)/2 {
		t.Errorf("%d stretches were listed, and %d jumps found", len(z.stretches), jumps)
	}
}
