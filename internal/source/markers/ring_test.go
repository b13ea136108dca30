package markers

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/skink-profiler/skink/internal/source/markers/wire"
)

// emptyRing returns the memory of a small ring whose positions start at start.
func emptyRing(start uint32) []byte {
	memory := make([]byte, wire.HeaderBytes+4*minWords)
	h, _ := wire.View(memory)
	h.Magic, h.Version, h.Words = wire.Magic, wire.Version, minWords
	h.Head.Store(start)
	h.Tail.Store(start)
	return memory
}

func mustRing(t testing.TB, memory []byte) *Ring {
	r, err := newRing(memory)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// reserve writes an instant as docs/internals/annotations.md says, but for its stamp, and returns the step that writes that.
func reserve(r *Ring, text string) (commit func()) {
	words := []uint32{0, 0, 0, 7, 0, 0, 0, 0, uint32(len(text)) << 16}
	for padded := []byte(text + "\x00\x00\x00"); len(padded) >= 4; padded = padded[4:] {
		words = append(words, binary.LittleEndian.Uint32(padded))
	}
	words = append(words, make([]uint32, len(words)%2)...)
	start := r.header.Head.Add(uint32(len(words))) - uint32(len(words))
	words[1], words[2] = start, 1|uint32(len(words))<<16
	for _, word := range words[2:] {
		words[1] = words[1]*3 + word
	}
	for i, word := range words[1:] {
		r.words[(start+1+uint32(i))%minWords] = word
	}
	return func() { r.words[start%minWords] = ^start }
}

func read(r *Ring, now time.Duration, last bool) (texts []string, lost int64) {
	lost = r.Read(now, last, func(record Record) { texts = append(texts, record.Text) })
	return texts, lost
}

func TestRecordsSurviveWrappingAndDeadWriters(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 2)), mustRing(t, emptyRing(1<<32-5000))
	for round := range 300 {
		var want []string
		var holes int64
		for range random.IntN(20) {
			if random.IntN(5) == 0 {
				reserve(r, "never finished")
				holes++
			}
			text := strings.Repeat("x", random.IntN(wire.MaxText+1))
			reserve(r, text)()
			want = append(want, text)
		}
		if got, lost := read(r, time.Second, true); !slices.Equal(got, want) || lost != holes {
			t.Fatalf("round %d: %d records and %d lost, want %d and %d", round, len(got), lost, len(want), holes)
		}
	}
}

func TestASlowWriterIsAwaitedForAWhile(t *testing.T) {
	r := mustRing(t, emptyRing(0))
	expect := func(now time.Duration, want string, wantLost int64) {
		t.Helper()
		if got, lost := read(r, now, false); strings.Join(got, " ") != want || lost != wantLost {
			t.Fatalf("at %v: %q and %d lost, want %q and %d", now, got, lost, want, wantLost)
		}
	}
	slow := reserve(r, "slow")
	reserve(r, "quick")()
	expect(time.Second, "", 0)
	slow()
	reserve(r, "dead")
	reserve(r, "behind")()
	expect(time.Second+patience, "slow quick", 0)
	expect(time.Second+2*patience, "behind", 1)
}

func TestAnotherVersionIsRefused(t *testing.T) {
	memory := emptyRing(0)
	memory[4] = 9
	if _, err := newRing(memory); err == nil || !strings.Contains(err.Error(), "version 9") {
		t.Errorf("got %v", err)
	}
}

func FuzzRing(f *testing.F) {
	seed := emptyRing(0)
	r := mustRing(f, seed)
	reserve(r, "caf\xc3\xa9 \xff")()
	reserve(r, "second")()
	f.Add(seed[:wire.HeaderBytes+128])
	f.Fuzz(func(t *testing.T, data []byte) {
		memory := emptyRing(0)
		copy(memory, data)
		r, err := newRing(memory)
		if err != nil {
			return
		}
		before := slices.Clone(r.words)
		lost := r.Read(time.Second, true, func(record Record) {
			if !utf8.ValidString(record.Name) || !utf8.ValidString(record.Category) || !utf8.ValidString(record.Text) {
				t.Errorf("invalid text in %+v", record)
			}
		})
		if lost < 0 || !slices.Equal(before, r.words) {
			t.Errorf("%d lost, or the reader wrote past the header", lost)
		}
	})
}
