package cursor

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestULEBMatchesUvarint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Uint64().Draw(t, "value")
		c := New("test", binary.AppendUvarint(nil, want))
		if got := c.ULEB(); got != want || c.Len() != 0 || c.Err() != nil {
			t.Fatalf("ULEB = %d, %d bytes left, %v; want %d", got, c.Len(), c.Err(), want)
		}
	})
}

func TestSLEB(t *testing.T) {
	for encoded, want := range map[string]int64{
		"\x02": 2, "\x7e": -2, "\xff\x00": 127, "\x81\x7f": -127, "\x80\x7f": -128,
		"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f": -1 << 63,
	} {
		c := New("test", []byte(encoded))
		if got := c.SLEB(); got != want {
			t.Errorf("SLEB(% x) = %d; want %d", encoded, got, want)
		}
	}
}

func TestFirstOverrunSticks(t *testing.T) {
	c := New(".data", []byte{1, 2, 3})
	c.U8()
	c.U32()
	c.SeekTo(0)
	if got := c.U8(); got != 0 {
		t.Errorf("read %d after a failure", got)
	}
	if err := c.Err(); !errors.Is(err, ErrTruncated) || !strings.Contains(err.Error(), ".data+0x1") {
		t.Errorf("Err = %v; want a truncation at .data+0x1", err)
	}
}

func TestSubEndsEarlyAndKeepsOffsets(t *testing.T) {
	c := At("test", []byte{1, 2, 3, 4}, 1)
	sub := c.Sub(2)
	if sub.Pos() != 1 || sub.U16() != 0x0302 || sub.U8() != 0 || sub.Err() == nil {
		t.Errorf("sub-cursor ended at %d with %v", sub.Pos(), sub.Err())
	}
	if got := c.U8(); got != 4 || c.Err() != nil {
		t.Errorf("parent read %d, %v; want 4", got, c.Err())
	}
}

func FuzzCursor(f *testing.F) {
	f.Add([]byte{0, 1, 2, 3, 4, 5}, []byte("\x81\x01text\x00rest"))
	f.Fuzz(func(t *testing.T, script, data []byte) {
		c := New("fuzz", data)
		for _, step := range script {
			n := uint64(step >> 3)
			[]func(){
				func() { c.ULEB() }, func() { c.SLEB() }, func() { c.CString() }, func() { c.Uint(int(n)) },
				func() { c.SeekTo(n) }, func() { c.Bytes(-n) }, func() { c = c.Sub(n) }, func() { c.Align(4) },
			}[step&7]()
			if c.Pos()+c.Len() > uint64(len(data)) || (c.Err() != nil && c.Len() != 0) {
				t.Fatalf("at %d with %d left of %d, error %v", c.Pos(), c.Len(), len(data), c.Err())
			}
		}
	})
}
