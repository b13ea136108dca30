// Package cursor is the bounds-checked reader under every binary parser.
//
// The first overrun sticks and later reads yield zero, so a parser reads a record straight through and
// checks Err before it trusts the record or loops again. Integers are little-endian.
package cursor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrTruncated reports a read past the end of the data.
var ErrTruncated = errors.New("data ends early")

// Cursor reads forward through a byte slice. Copying one forks it.
type Cursor struct {
	data []byte
	pos  int
	err  error
	name string
}

// New returns a cursor at the start of data. Errors mention name.
func New(name string, data []byte) Cursor { return Cursor{name: name, data: data} }

// At returns a cursor at an offset in data.
func At(name string, data []byte, offset uint64) Cursor {
	c := New(name, data)
	c.SeekTo(offset)
	return c
}

// Err returns the first failure, with the name and offset at which it happened.
func (c *Cursor) Err() error { return c.err }

// Pos returns the offset of the next read.
func (c *Cursor) Pos() uint64 { return uint64(c.pos) }

// Len returns the number of unread bytes, which is zero after a failure.
func (c *Cursor) Len() uint64 { return uint64(len(c.data) - c.pos) }

// Fail stops the cursor with err, unless it has failed already.
func (c *Cursor) Fail(err error) {
	if c.err == nil {
		c.err = fmt.Errorf("%s+%#x: %w", c.name, c.pos, err)
		c.data = c.data[:c.pos]
	}
}

// Failf is Fail with a formatted cause.
func (c *Cursor) Failf(format string, args ...any) {
	if c.err == nil {
		c.Fail(fmt.Errorf(format, args...))
	}
}

// SeekTo moves to an offset, which may be the end of the data.
func (c *Cursor) SeekTo(offset uint64) {
	switch {
	case c.err != nil:
	case offset > uint64(len(c.data)):
		c.Failf("seek to %#x: %w", offset, ErrTruncated)
	default:
		c.pos = int(offset)
	}
}

// Skip passes over n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > c.Len() {
		c.Fail(ErrTruncated)
		return
	}
	c.pos += int(n)
}

// Align moves to the next multiple of n, a power of two, or to the end if that comes first.
func (c *Cursor) Align(n uint64) { c.Skip(min(-c.Pos()&(n-1), c.Len())) }

// Bytes consumes n bytes and returns them without copying.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > c.Len() {
		c.Fail(ErrTruncated)
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

// Sub consumes n bytes and returns a cursor that ends where they do.
// Its offsets count from the same origin as c's.
func (c *Cursor) Sub(n uint64) Cursor {
	start := c.pos
	c.Skip(n)
	return Cursor{name: c.name, data: c.data[:c.pos], pos: start, err: c.err}
}

// U8 reads a byte.
func (c *Cursor) U8() uint8 {
	if c.pos >= len(c.data) {
		c.Fail(ErrTruncated)
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 reads a 16-bit integer.
func (c *Cursor) U16() uint16 {
	if b := c.Bytes(2); len(b) == 2 {
		return binary.LittleEndian.Uint16(b)
	}
	return 0
}

// U32 reads a 32-bit integer.
func (c *Cursor) U32() uint32 {
	if b := c.Bytes(4); len(b) == 4 {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// U64 reads a 64-bit integer.
func (c *Cursor) U64() uint64 {
	if b := c.Bytes(8); len(b) == 8 {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Uint reads an unsigned integer of 1 to 8 bytes.
func (c *Cursor) Uint(size int) uint64 {
	switch {
	case size == 8:
		return c.U64()
	case size == 4:
		return uint64(c.U32())
	case size < 1 || size > 8:
		c.Failf("integer of %d bytes", size)
		return 0
	}
	var v uint64
	for i, b := range c.Bytes(uint64(size)) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// ULEB reads an unsigned LEB128 number. Bits past the 64th are dropped, since producers pad.
func (c *Cursor) ULEB() uint64 {
	v, _ := c.leb()
	return v
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	v, bits := c.leb()
	if bits >= 64 {
		return int64(v)
	}
	return int64(v) << (64 - bits) >> (64 - bits)
}

func (c *Cursor) leb() (v uint64, bits uint) {
	for i, b := range c.data[c.pos:] {
		v |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			c.pos += i + 1
			return v, bits
		}
	}
	c.Fail(ErrTruncated)
	return 0, 64
}

// CString consumes a string and its terminating zero, and returns the string's bytes without copying.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.Fail(ErrTruncated)
		return nil
	}
	return c.Bytes(uint64(n) + 1)[:n:n]
}
