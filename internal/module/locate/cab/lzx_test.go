package cab

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

// No free program writes LZX, but gcab reads it. So randomLZX writes streams that use all of the
// format, and what gcab makes of them is the truth.
type randomLZX struct {
	*rand.Rand
	frames       [][]byte
	out          []byte
	word         uint16
	wordBits     int
	done, window int
	recent       [3]int
	main, length []uint8
}

func (e *randomLZX) put(value, n int) {
	for n--; n >= 0; n-- {
		if e.word, e.wordBits = e.word<<1|uint16(value>>n&1), e.wordBits+1; e.wordBits == 16 {
			e.out, e.wordBits = binary.LittleEndian.AppendUint16(e.out, e.word), 0
		}
	}
}

func (e *randomLZX) endFrame() {
	e.put(0, -e.wordBits&15)
	e.frames, e.out = append(e.frames, e.out), nil
}

// advance notes that n more bytes of size have been described.
func (e *randomLZX) advance(n, size int) {
	if e.done += n; e.done%frameSize == 0 || e.done == size {
		e.endFrame()
	}
}

// lengths returns a complete code in which runs of the symbols are unused, if sparse is set.
func (e *randomLZX) lengths(symbols int, longest uint8, sparse bool) []uint8 {
	used := []int{0}
	for s := 1; s < symbols; s++ {
		if sparse && s > 1 && e.IntN(60) == 0 {
			s += e.IntN(40)
		} else {
			used = append(used, s)
		}
	}
	leaves := []uint8{0}
	for len(leaves) < len(used) {
		if i := e.IntN(len(leaves)); leaves[i] < longest {
			leaves[i]++
			leaves = append(leaves, leaves[i])
		}
	}
	slices.Sort(leaves[len(leaves)/2:]) // for runs of equal lengths
	lengths := make([]uint8, symbols)
	for i, s := range used {
		lengths[s] = leaves[i]
	}
	return lengths
}

func (e *randomLZX) coder(lengths []uint8) func(symbol int) {
	codes, code := make([]int, len(lengths)), 0
	for length := uint8(1); length <= longestCode; length, code = length+1, code<<1 {
		for s := range lengths {
			if lengths[s] == length {
				codes[s], code = code, code+1
			}
		}
	}
	return func(s int) { e.put(codes[s], int(lengths[s])) }
}

func (e *randomLZX) plainTree(symbols, width int) func(int) {
	lengths := e.lengths(symbols, 1<<width-1, false)
	for _, length := range lengths {
		e.put(int(length), width)
	}
	return e.coder(lengths)
}

func (e *randomLZX) differences(old, lengths []uint8) {
	pretree := e.plainTree(pretreeSymbols, 4)
	for i, run := 0, 0; i < len(lengths); i += run {
		for run = 1; i+run < len(lengths) && lengths[i+run] == lengths[i]; {
			run++
		}
		difference := int(old[i]+17-lengths[i]) % 17
		switch {
		case run >= 20 && lengths[i] == 0:
			run = min(run, 51)
			pretree(18)
			e.put(run-20, 5)
		case run >= 4 && lengths[i] == 0:
			pretree(17)
			e.put(run-4, 4)
		case run >= 4:
			run = min(run, 5)
			pretree(19)
			e.put(run-4, 1)
			pretree(difference)
		default:
			run = 1
			pretree(difference)
		}
	}
	copy(old, lengths)
}

func (e *randomLZX) uncompressed(n, size int) {
	e.put(0, 16-e.wordBits)
	for i := range e.recent {
		e.recent[i] = 1 + e.IntN(100)
		e.out = binary.LittleEndian.AppendUint32(e.out, uint32(e.recent[i]))
	}
	for i, b := range sample(e.Rand, n) {
		if e.out = append(e.out, b); i == n-1 && n%2 == 1 {
			e.out = append(e.out, 0)
		}
		e.advance(1, size)
	}
}

func (e *randomLZX) compressed(isAligned bool, n, size int) {
	var aligned func(int)
	if isAligned {
		aligned = e.plainTree(alignedSymbols, 3)
	}
	lengths := e.lengths(len(e.main), longestCode, true)
	e.differences(e.main[:literals], lengths[:literals])
	e.differences(e.main[literals:], lengths[literals:])
	e.differences(e.length, e.lengths(lengthSymbols, longestCode, false))
	main, longer := e.coder(e.main), e.coder(e.length)
	for end := e.done + n; e.done < end; {
		symbol, more := e.IntN(len(e.main)), e.IntN(lengthSymbols)
		if e.main[symbol] == 0 {
			continue
		}
		if symbol < literals {
			main(symbol)
			e.advance(1, size)
			continue
		}
		slot, length := (symbol-literals)/8, symbol%8+shortestMatch
		if symbol%8 == longMatch {
			length += more
		}
		width := int(footerBits(slot))
		footer := e.IntN(1 << width)
		distance := int(slotBase[slot]) + footer - 2
		if slot < 3 {
			distance = e.recent[slot]
		}
		if distance > min(e.done, e.window-3) || length > min(end-e.done, frameSize-e.done%frameSize) {
			continue
		}
		if main(symbol); symbol%8 == longMatch {
			longer(more)
		}
		if slot < 3 {
			e.recent[0], e.recent[slot] = distance, e.recent[0]
		} else {
			e.recent = [3]int{distance, e.recent[0], e.recent[1]}
		}
		if isAligned && width >= 3 {
			e.put(footer>>3, width-3)
			aligned(footer & 7)
		} else {
			e.put(footer, width)
		}
		e.advance(length, size)
	}
}

func newRandomLZX(seed uint64, windowBits, size int) (frames [][]byte) {
	slots := map[int]int{15: 30, 16: 32, 17: 34, 18: 36, 19: 38, 20: 42, 21: 50}[windowBits]
	e := randomLZX{
		Rand: rand.New(rand.NewPCG(seed, 0)), window: 1 << windowBits, recent: [3]int{1, 1, 1},
		main: make([]uint8, literals+8*slots), length: make([]uint8, lengthSymbols),
	}
	if e.put(int(seed%2), 1); seed%2 == 1 {
		e.put(size, 32)
	}
	for e.done < size {
		kind, n := 1+e.IntN(3), min(size-e.done, 500+e.IntN(1<<e.IntN(min(bits.Len(uint(size)), 17))))
		e.put(kind, 3)
		if e.put(n, 24); kind == blockUncompressed {
			e.uncompressed(n, size)
		} else {
			e.compressed(kind == blockAligned, n, size)
		}
	}
	return e.frames
}

func TestLZXAgreesWithGcab(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(7) {
		windowBits := leastWindowBits + int(seed)
		size := 1<<windowBits + 100_000 + int(seed) // so that the small windows move
		cabinet := wrap(uint16(methodLZX|windowBits<<8), size, newRandomLZX(seed, windowBits, size))
		path := filepath.Join(dir, "a.cab")
		if err := os.WriteFile(path, cabinet, 0o600); err != nil {
			t.Fatal(err)
		}
		testenv.Output(t, "gcab", "--extract", "--directory", dir, path)
		want, err := os.ReadFile(filepath.Join(dir, "a"))
		if err != nil || len(want) != size {
			t.Fatalf("seed %d: gcab gives %d bytes of %d: %v", seed, len(want), size, err)
		}
		wantContent(t, cabinet, want)
	}
}

func FuzzLZX(f *testing.F) {
	for seed := range uint64(6) {
		f.Add(newRandomLZX(seed, leastWindowBits, 1500)[0], uint16(1499))
	}
	f.Fuzz(func(t *testing.T, packed []byte, size uint16) {
		unpack, _ := newLZX(leastWindowBits)
		for range 3 {
			want := int(size)%frameSize + 1
			frame, err := unpack(bytes.Clone(packed), want)
			if err != nil {
				return
			}
			if len(frame) != want {
				t.Fatalf("%d bytes, not %d", len(frame), want)
			}
		}
	})
}
