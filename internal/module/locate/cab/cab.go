// Package cab unpacks the cabinets in which Windows symbol stores keep single files.
//
// It reads the layout of [MS-CAB], stored or compressed with MSZIP or LZX. The names in a cabinet are
// never read. Whatever the input, it holds a few megabytes, and the format ends the output at 2 GiB.
package cab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/base/inflatelimit"
)

const (
	magic = "MSCF"
	// frameSize is the most that one data block unpacks to.
	frameSize = 32 << 10

	flagsOfASet = 1 | 2 // there is a previous or a next cabinet
	flagReserve = 4

	methodStored  = 0
	methodMSZIP   = 1
	methodQuantum = 2
	methodLZX     = 3
)

// Is reports whether a file starts like a cabinet.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// Extract writes a cabinet's first file to w.
func Extract(w io.Writer, cabinet []byte) error {
	if !Is(cabinet) {
		return errors.New("it is no cabinet")
	}
	c := cursor.New("cabinet", cabinet)
	file := readFirstFile(&c)
	if c.Err() != nil {
		return damaged(c.Err())
	}
	if err := inflatelimit.Usual.Check(uint64(file.offset)+uint64(file.size), uint64(len(cabinet))); err != nil {
		return err
	}
	unpack, err := newUnpacker(file.method)
	if err != nil {
		return err
	}
	skip, left := uint64(file.offset), uint64(file.size)
	for blocks := file.blocks; left > 0; blocks-- {
		if blocks == 0 {
			return damaged(errors.New("its blocks end before its file does"))
		}
		packed, size := readBlock(&c, file.blockReserve)
		if c.Err() != nil {
			return damaged(c.Err())
		}
		frame, err := unpack(packed, size)
		if err != nil {
			return damaged(fmt.Errorf("the block before %#x: %w", c.Pos(), err))
		}
		skipped := min(skip, uint64(len(frame)))
		frame, skip = frame[skipped:], skip-skipped
		frame = frame[:min(left, uint64(len(frame)))]
		if _, err := w.Write(frame); err != nil {
			return err
		}
		left -= uint64(len(frame))
	}
	return nil
}

func damaged(err error) error { return fmt.Errorf("it cannot be unpacked: %w", err) }

// member is a file with what its folder, the stream that holds it, says.
type member struct {
	size, offset   uint32
	blocks, method uint16
	blockReserve   uint8
}

// readFirstFile leaves c at the first block of the file's folder.
func readFirstFile(c *cursor.Cursor) (m member) {
	c.SeekTo(16)
	filesAt := c.U32()
	c.Skip(6)
	folders, files, flags := c.U16(), c.U16(), c.U16()
	c.Skip(4)
	var folderReserve uint8
	if flags&flagReserve != 0 {
		headerReserve := c.U16()
		folderReserve, m.blockReserve = c.U8(), c.U8()
		c.Skip(uint64(headerReserve))
	}
	foldersAt := c.Pos()
	c.SeekTo(uint64(filesAt))
	m.size, m.offset = c.U32(), c.U32()
	folder := c.U16()
	if flags&flagsOfASet != 0 {
		c.Failf("it is one part of a set")
	} else if files == 0 || folder >= folders {
		c.Failf("it holds no file")
	}
	c.SeekTo(foldersAt + uint64(folder)*(8+uint64(folderReserve)))
	blocksAt := c.U32()
	m.blocks, m.method = c.U16(), c.U16()
	c.SeekTo(uint64(blocksAt))
	return m
}

func readBlock(c *cursor.Cursor, reserve uint8) (packed []byte, size int) {
	sum, sizes := c.U32(), c.U32()
	c.Skip(uint64(reserve))
	packed, size = c.Bytes(uint64(sizes&0xffff)), int(sizes>>16)
	// Writers disagree on whether the checksum covers the reserved bytes.
	if sum != 0 && reserve == 0 && sum != checksum(packed)^sizes {
		c.Failf("a block's checksum is wrong")
	}
	if size == 0 || size > frameSize {
		c.Failf("a block states a size of %d", size)
	}
	return packed, size
}

func checksum(data []byte) (sum uint32) {
	for ; len(data) >= 4; data = data[4:] {
		sum ^= binary.LittleEndian.Uint32(data)
	}
	var tail uint32
	for _, b := range data {
		tail = tail<<8 | uint32(b)
	}
	return sum ^ tail
}

// unpacker turns a folder's blocks, in order, into size bytes each. They are valid until the next call.
type unpacker func(packed []byte, size int) ([]byte, error)

func newUnpacker(method uint16) (unpacker, error) {
	switch method & 0xf {
	case methodStored:
		return unpackStored, nil
	case methodMSZIP:
		return newMSZIP(), nil
	case methodLZX:
		return newLZX(int(method >> 8 & 0x1f))
	case methodQuantum:
		return nil, errors.New("it is compressed with Quantum, and skink reads MSZIP and LZX; unpack it with cabextract or expand.exe")
	}
	return nil, damaged(fmt.Errorf("its method of compression, %#x, is unknown", method))
}

func unpackStored(packed []byte, size int) ([]byte, error) {
	if len(packed) != size {
		return nil, errors.New("its two sizes differ")
	}
	return packed, nil
}

// newMSZIP reads blocks that are each a deflate stream, which may refer back to those before.
func newMSZIP() unpacker {
	var input bytes.Reader
	inflater, history := flate.NewReader(&input), make([]byte, 0, 2*frameSize)
	return func(packed []byte, size int) ([]byte, error) {
		stream, ok := bytes.CutPrefix(packed, []byte("CK"))
		if !ok {
			return nil, errors.New("it lacks MSZIP's signature")
		}
		input.Reset(stream)
		history = keepLast(history, frameSize)
		if err := inflater.(flate.Resetter).Reset(&input, history); err != nil {
			return nil, err
		}
		history = history[:len(history)+size]
		frame := history[len(history)-size:]
		_, err := io.ReadFull(inflater, frame)
		return frame, err
	}
}

// keepLast moves the last n bytes to the front, and drops the others.
func keepLast(data []byte, n int) []byte { return data[:copy(data, data[max(len(data)-n, 0):])] }
