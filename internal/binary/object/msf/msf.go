// Package msf reads the multi-stream format, the small file system inside a PDB.
//
// It owns blocks and the stream directory, and knows nothing of what streams hold. Its values are safe
// for concurrent use.
package msf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Magic opens every file.
const Magic = "Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00\x00"

const (
	minBlockSize = 512
	maxBlockSize = 1 << 20
	deleted      = math.MaxUint32 // in place of a stream's size
)

// File is a set of numbered streams.
type File struct {
	data      []byte
	shift     int // log2 of the block size
	directory Stream
	streams   []entry
}

type entry struct{ size, blocksAt uint32 }

// Parse reads the header and the streams' sizes. It touches no stream.
func Parse(data []byte) (*File, error) {
	c := cursor.At("MSF header", data, uint64(len(Magic)))
	blockSize := c.U32()
	c.Skip(4) // the free block map
	blocks, directorySize := c.U32(), c.U32()
	c.Skip(4)
	switch size := uint64(blocks) * uint64(blockSize); {
	case c.Err() != nil:
		return nil, c.Err()
	case blockSize < minBlockSize || blockSize > maxBlockSize || bits.OnesCount32(blockSize) != 1:
		return nil, fmt.Errorf("its block size of %d is not valid", blockSize)
	case size > uint64(len(data)):
		return nil, fmt.Errorf("it is cut short, with %d of its %d bytes; copy it again", len(data), size)
	case uint64(directorySize) > size:
		return nil, fmt.Errorf("its directory of %d bytes is larger than the file", directorySize)
	}
	f := &File{data: data, shift: bits.TrailingZeros32(blockSize)}
	// The header lists the blocks of a list of the directory's blocks.
	list := Stream{file: f, size: 4 * f.blocksFor(directorySize)}
	list.blocks = c.Bytes(4 * uint64(f.blocksFor(list.size)))
	if c.Err() != nil {
		return nil, c.Err()
	}
	f.directory = Stream{file: f, size: directorySize}
	var err error
	if f.directory.blocks, err = list.Bytes(); err == nil {
		err = f.readSizes(blocks)
	}
	if err != nil {
		return nil, fmt.Errorf("stream directory: %w", err)
	}
	return f, nil
}

func (f *File) blocksFor(size uint32) uint32 {
	return uint32((uint64(size) + 1<<f.shift - 1) >> f.shift)
}

func (f *File) readSizes(blocks uint32) error {
	c := f.directory.Cursor("count", 0, 4)
	count := uint64(c.U32())
	if c.Err() != nil {
		return c.Err()
	}
	if c = f.directory.Cursor("sizes", 4, 4*count); c.Err() != nil {
		return c.Err()
	}
	f.streams = make([]entry, count)
	var used uint64
	for i := range f.streams {
		if size := c.U32(); size != deleted {
			f.streams[i] = entry{size, uint32(4 + 4*count + 4*used)}
			used += uint64(f.blocksFor(size))
		}
	}
	// With this, copies of all streams together are no larger than the file.
	if used > uint64(blocks) || 4+4*count+4*used > uint64(f.directory.size) {
		return fmt.Errorf("its streams claim %d blocks, more than there are", used)
	}
	return nil
}

// Stream returns the stream of that number. One that does not exist is empty.
func (f *File) Stream(number uint32) Stream {
	if uint64(number) >= uint64(len(f.streams)) {
		return Stream{}
	}
	e := f.streams[number]
	s := Stream{file: f, size: e.size}
	s.blocks, s.err = f.directory.Slice(uint64(e.blocksAt), 4*uint64(f.blocksFor(e.size)))
	return s
}

// Stream is a sequence of bytes that lies in blocks anywhere in the file. The zero Stream is empty.
type Stream struct {
	file        *File
	blocks      []byte // 32-bit block numbers
	start, size uint32
	err         error
}

// Size returns the number of bytes in the stream.
func (s Stream) Size() uint64 { return uint64(s.size) }

// Part returns size bytes from offset as a stream. If they are not all there, reading it fails.
func (s Stream) Part(offset, size uint64) Stream {
	if offset > s.Size() || size > s.Size()-offset {
		return Stream{err: cursor.ErrTruncated}
	}
	s.start, s.size = s.start+uint32(offset), uint32(size)
	return s
}

// Bytes returns the whole stream, as Slice does.
func (s Stream) Bytes() ([]byte, error) { return s.Slice(0, s.Size()) }

// Slice returns size bytes from offset. They are copied only if their blocks do not follow each other in the file.
func (s Stream) Slice(offset, size uint64) ([]byte, error) {
	switch {
	case s.err != nil:
		return nil, s.err
	case offset > s.Size() || size > s.Size()-offset:
		return nil, cursor.ErrTruncated
	case size == 0:
		return nil, nil
	}
	offset += uint64(s.start)
	run, err := s.run(offset, size)
	if err != nil || uint64(len(run)) == size {
		return run, err
	}
	whole := append(make([]byte, 0, size), run...)
	for done := uint64(len(whole)); done < size && err == nil; done = uint64(len(whole)) {
		run, err = s.run(offset+done, size-done)
		whole = append(whole, run...)
	}
	if err != nil {
		return nil, err
	}
	return whole, nil
}

// run returns as many of the size bytes at offset as lie together in the file.
func (s Stream) run(offset, size uint64) ([]byte, error) {
	shift := s.file.shift
	block := func(i uint64) uint64 { return uint64(binary.LittleEndian.Uint32(s.blocks[4*i:])) }
	first, last := offset>>shift, (offset+size-1)>>shift
	next := first + 1
	for next <= last && block(next) == block(first)+next-first {
		next++
	}
	start := block(first)<<shift + offset - first<<shift
	end := start + min(size, next<<shift-offset)
	if end > uint64(len(s.file.data)) {
		return nil, fmt.Errorf("block %d lies past the end of the file", block(next-1))
	}
	return s.file.data[start:end:end], nil
}

// Cursor returns a cursor over size bytes from offset, which has failed already if they cannot be read.
func (s Stream) Cursor(name string, offset, size uint64) cursor.Cursor {
	data, err := s.Slice(offset, size)
	c := cursor.New(name, data)
	if err != nil {
		c.Fail(err)
	}
	return c
}

// CString returns the text from offset up to a zero byte, of which it reads at most limit bytes.
func (s Stream) CString(offset, limit uint64) (string, error) {
	if offset >= s.Size() {
		return "", cursor.ErrTruncated
	}
	limit = min(limit, s.Size()-offset)
	for size := uint64(256); ; size *= 4 {
		data, err := s.Slice(offset, min(size, limit))
		if text, _, ended := bytes.Cut(data, []byte{0}); ended || size >= limit || err != nil {
			return string(text), err
		}
	}
}
