package cab

import (
	"encoding/binary"
	"errors"
)

const (
	longestCode = 16
	quickBits   = 10
)

// bitReader takes bits from 16-bit little-endian words, the highest first. A cursor would be too
// slow for that: past the end it yields zeros, and its user checks the position after each frame.
type bitReader struct {
	data   []byte
	next   int    // the offset of the first word that is not in buffer
	buffer uint64 // its highest count bits are unread
	count  uint
}

// fill makes at least 32 bits available.
func (r *bitReader) fill() {
	for ; r.count < 32; r.count, r.next = r.count+16, r.next+2 {
		if r.next+2 <= len(r.data) {
			r.buffer |= uint64(binary.LittleEndian.Uint16(r.data[r.next:])) << (48 - r.count)
		}
	}
}

func (r *bitReader) drop(n uint) { r.buffer, r.count = r.buffer<<n, r.count-n }

func (r *bitReader) bits(n uint) uint32 {
	r.fill()
	value := uint32(r.buffer >> (64 - n))
	r.drop(n)
	return value
}

// align drops the rest of a word that has been begun, and puts back those that were read ahead.
func (r *bitReader) align() {
	r.next, r.buffer, r.count = r.next-2*int(r.count/16), 0, 0
}

// bytes reads from an aligned reader. It returns nil if there are not that many.
func (r *bitReader) bytes(n int) []byte {
	if r.next += n; r.next > len(r.data) {
		return nil
	}
	return r.data[r.next-n : r.next]
}

// tree is a canonical Huffman code.
type tree struct {
	lengths []uint8                // of each symbol's code; 0 if it has none
	quick   [1 << quickBits]uint16 // symbol<<4 | length, by the first bits; 0 for a longer code
	counts  [longestCode + 1]int   // of the codes of each length
	sorted  []uint16               // the symbols, in the order of their codes
}

func newTree(symbols int) *tree {
	return &tree{lengths: make([]uint8, symbols), sorted: make([]uint16, symbols)}
}

// build derives the code from the lengths.
func (t *tree) build() error {
	clear(t.counts[:])
	clear(t.quick[:])
	for _, length := range t.lengths {
		t.counts[length]++
	}
	var nextCode, nextIndex [longestCode + 1]int
	for length, code, index := 1, 0, 0; length <= longestCode; length++ {
		nextCode[length], nextIndex[length] = code, index
		if code, index = code+t.counts[length], index+t.counts[length]; code > 1<<length {
			return errors.New("a Huffman tree has too many codes")
		}
		code <<= 1
	}
	for symbol, length := range t.lengths {
		if length == 0 {
			continue
		}
		t.sorted[nextIndex[length]] = uint16(symbol)
		if length <= quickBits {
			spare := quickBits - length
			for i := range 1 << spare {
				t.quick[nextCode[length]<<spare|i] = uint16(symbol)<<4 | uint16(length)
			}
		}
		nextCode[length]++
		nextIndex[length]++
	}
	return nil
}

// decode returns the next symbol, or -1 if the bits are no code.
func (t *tree) decode(r *bitReader) int {
	r.fill()
	if entry := t.quick[r.buffer>>(64-quickBits)]; entry != 0 {
		r.drop(uint(entry & 15))
		return int(entry >> 4)
	}
	for length, first, index := uint(1), 0, 0; length <= longestCode; length++ {
		if nth := int(r.buffer>>(64-length)) - first; nth < t.counts[length] {
			r.drop(length)
			return int(t.sorted[index+nth])
		}
		first, index = (first+t.counts[length])<<1, index+t.counts[length]
	}
	return -1
}
