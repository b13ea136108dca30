package cab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// LZX as cabinets have it. [MS-PATCH] describes a superset.
const (
	leastWindowBits, mostWindowBits = 15, 21

	blockVerbatim, blockAligned, blockUncompressed = 1, 2, 3

	literals       = 256
	lengthSymbols  = 249
	alignedSymbols = 8
	pretreeSymbols = 20
	shortestMatch  = 2
	// A main symbol holds three bits of a match's length. This value says that the length tree has more.
	longMatch = 7
)

var (
	errBadCode = errors.New("its bits are no Huffman code")
	errCut     = errors.New("its data ends too soon")
)

// slotBase holds the first distance, plus two, of each position slot. The first three repeat recent distances.
var slotBase = func() (base [51]uint32) {
	for slot := range len(base) - 1 {
		base[slot+1] = base[slot] + 1<<footerBits(slot)
	}
	return base
}()

func footerBits(slot int) uint { return uint(min(max(slot/2-1, 0), 17)) }

type lzx struct {
	in         bitReader
	windowSize int
	history    []byte // the output before calls are translated back; it ends with the window
	frame      []byte
	position   int64 // of the current frame in the output
	// callRange is the size up to which the targets of x86 calls were made absolute, or 0.
	callRange int32

	main, length, aligned, pretree *tree
	recent                         [3]uint32
	blockType                      uint32
	blockLeft                      int
	padded                         bool // a byte follows the current block
}

func newLZX(windowBits int) (unpacker, error) {
	if windowBits < leastWindowBits || windowBits > mostWindowBits {
		return nil, damaged(fmt.Errorf("LZX has no window of %d bits", windowBits))
	}
	size, slots := 1<<windowBits, 0
	for int(slotBase[slots]) < size {
		slots++
	}
	d := &lzx{
		windowSize: size, history: make([]byte, 0, 2*size), recent: [3]uint32{1, 1, 1},
		main: newTree(literals + 8*slots), length: newTree(lengthSymbols), aligned: newTree(alignedSymbols), pretree: newTree(pretreeSymbols),
	}
	return d.unpack, nil
}

// unpack decodes one frame. LZX's own blocks pay no heed to frames.
func (d *lzx) unpack(packed []byte, size int) ([]byte, error) {
	// What the last frame left over is no more than padding.
	rest := d.in.data[d.in.next:]
	if len(rest) > frameSize {
		return nil, errors.New("it follows data that belongs to no block")
	}
	d.in = bitReader{data: append(keepLast(d.in.data, len(rest)), packed...)}
	if d.position == 0 && d.in.bits(1) == 1 {
		d.callRange = int32(d.in.bits(32))
	}
	if len(d.history)+size > cap(d.history) {
		d.history = keepLast(d.history, d.windowSize)
	}
	for left := size; left > 0; {
		if d.blockLeft == 0 {
			if err := d.startBlock(); err != nil {
				return nil, err
			}
		}
		n := min(left, d.blockLeft)
		if err := d.decode(n); err != nil {
			return nil, err
		}
		left, d.blockLeft = left-n, d.blockLeft-n
	}
	if d.in.align(); d.in.next > len(d.in.data) {
		return nil, errCut
	}
	d.frame = append(d.frame[:0], d.history[len(d.history)-size:]...)
	d.restoreCalls()
	d.position += int64(size)
	return d.frame, nil
}

func (d *lzx) startBlock() error {
	if d.padded {
		d.in.bytes(1)
	}
	d.blockType, d.blockLeft, d.padded = d.in.bits(3), int(d.in.bits(24)), false
	switch d.blockType {
	case blockUncompressed:
		d.in.bits(1) // so that up to a whole word is skipped
		d.in.align()
		stored := d.in.bytes(4 * len(d.recent))
		if stored == nil {
			return errCut
		}
		for i := range d.recent {
			d.recent[i] = binary.LittleEndian.Uint32(stored[4*i:])
		}
		d.padded = d.blockLeft%2 == 1
		return nil
	case blockAligned:
		if err := d.readPlainTree(d.aligned, 3); err != nil {
			return err
		}
	case blockVerbatim:
	default:
		return fmt.Errorf("LZX has no block of type %d", d.blockType)
	}
	for _, lengths := range [][]uint8{d.main.lengths[:literals], d.main.lengths[literals:], d.length.lengths} {
		if err := d.updateLengths(lengths); err != nil {
			return err
		}
	}
	return errors.Join(d.main.build(), d.length.build())
}

func (d *lzx) readPlainTree(t *tree, bits uint) error {
	for i := range t.lengths {
		t.lengths[i] = uint8(d.in.bits(bits))
	}
	return t.build()
}

// updateLengths reads code lengths, which are stated as differences from those of the last block.
func (d *lzx) updateLengths(lengths []uint8) error {
	const fewZeros, manyZeros, repeat, modulus = 17, 18, 19, longestCode + 1
	if err := d.readPlainTree(d.pretree, 4); err != nil {
		return err
	}
	for len(lengths) > 0 {
		run, difference := 1, d.pretree.decode(&d.in)
		switch difference {
		case fewZeros:
			run, difference = 4+int(d.in.bits(4)), int(lengths[0])
		case manyZeros:
			run, difference = 20+int(d.in.bits(5)), int(lengths[0])
		case repeat:
			run = 4 + int(d.in.bits(1))
			difference = d.pretree.decode(&d.in)
		}
		if difference < 0 || difference >= modulus {
			return errBadCode
		}
		length := (lengths[0] + modulus - uint8(difference)) % modulus
		for ; run > 0 && len(lengths) > 0; run-- {
			lengths[0], lengths = length, lengths[1:]
		}
	}
	return nil
}

// decode adds n bytes of the current block to the history.
func (d *lzx) decode(n int) error {
	if d.blockType == blockUncompressed {
		stored := d.in.bytes(n)
		if stored == nil {
			return errCut
		}
		d.history = append(d.history, stored...)
		return nil
	}
	out, end := d.history, len(d.history)+n
	for len(out) < end {
		symbol := d.main.decode(&d.in)
		if symbol < 0 {
			return errBadCode
		}
		if symbol < literals {
			out = append(out, byte(symbol))
			continue
		}
		length, distance, ok := d.readMatch(symbol - literals)
		switch {
		case !ok:
			return errBadCode
		case distance == 0 || distance > uint32(min(len(out), d.windowSize)) || length > end-len(out):
			return errors.New("a match lies outside the data")
		}
		for from := len(out) - int(distance); length > 0; {
			part := out[from:min(from+length, len(out))]
			out, length = append(out, part...), length-len(part)
		}
	}
	d.history = out
	return nil
}

func (d *lzx) readMatch(symbol int) (length int, distance uint32, ok bool) {
	slot, length := symbol>>3, symbol&7
	if length == longMatch {
		more := d.length.decode(&d.in)
		if more < 0 {
			return 0, 0, false
		}
		length += more
	}
	if slot < len(d.recent) {
		d.recent[0], d.recent[slot] = d.recent[slot], d.recent[0]
		return length + shortestMatch, d.recent[0], true
	}
	distance = slotBase[slot] - 2
	if bits := footerBits(slot); d.blockType == blockAligned && bits >= 3 {
		distance += d.in.bits(bits-3) << 3
		low := d.aligned.decode(&d.in)
		if low < 0 {
			return 0, 0, false
		}
		distance += uint32(low)
	} else {
		distance += d.in.bits(bits)
	}
	d.recent = [3]uint32{distance, d.recent[0], d.recent[1]}
	return length + shortestMatch, distance, true
}

// restoreCalls makes the operands of what looks like x86 calls relative again.
func (d *lzx) restoreCalls() {
	const call, untouchedTail, translatedBytes = 0xe8, 10, 1 << 30
	if d.callRange == 0 || d.position >= translatedBytes {
		return
	}
	for i, end := 0, len(d.frame)-untouchedTail; i < end; i += 5 {
		gap := bytes.IndexByte(d.frame[i:end], call)
		if gap < 0 {
			return
		}
		i += gap
		here, target := int32(d.position)+int32(i), int32(binary.LittleEndian.Uint32(d.frame[i+1:]))
		switch {
		case target < -here || target >= d.callRange:
		case target >= 0:
			binary.LittleEndian.PutUint32(d.frame[i+1:], uint32(target-here))
		default:
			binary.LittleEndian.PutUint32(d.frame[i+1:], uint32(target+d.callRange))
		}
	}
}
