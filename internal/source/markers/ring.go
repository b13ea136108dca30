// Package markers reads the rings into which programs write their markers, counters and requests.
//
// It owns finding a ring, claiming it and decoding it. It trusts nothing in one, and writes only to
// its header.
package markers

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/source/markers/wire"
)

const (
	minWords, maxWords = 1 << 13, 1 << 22
	// patience is how long a record may stay unfinished before those behind it are read without it.
	patience = 500 * time.Millisecond
	maxNames = 4096 // that are remembered, so that equal ones share their memory
)

var errNoRing = errors.New("the file holds no ring")

// Record is what a program wrote. Its strings are valid UTF-8.
type Record struct {
	Kind                 wire.Kind
	Stamp                uint32
	TID                  int           // in the program's PID namespace
	Time                 time.Duration // on the clock of live sources
	Value                uint64
	Name, Category, Text string
}

// Ring is a ring that this recorder has claimed.
type Ring struct {
	PID      int // in skink's PID namespace
	InnerPID int // in its own
	// SameUser is true if the process handed the ring over, and runs as the user that skink does.
	SameUser bool

	header *wire.Header
	words  []uint32
	ahead  time.Duration // of the program's clock, in a time namespace
	unmap  func()

	leased        bool
	tail, dropped uint32
	stuckSince    time.Duration // 0 unless the record at tail is unfinished
	stuckHead     uint32        // what had been reserved by then
	names         map[string]string
	copied        [wire.MaxRecordWords]uint32
}

// newRing claims memory that cannot shrink.
func newRing(memory []byte) (*Ring, error) {
	header, words := wire.View(memory)
	switch {
	case header.Magic != wire.Magic:
		return nil, errNoRing
	case header.Version != wire.Version:
		return nil, fmt.Errorf("they are of version %d, and this skink reads version %d; use a newer skink", header.Version, wire.Version)
	case bits.OnesCount(uint(len(words))) != 1 || header.Words != uint32(len(words)):
		return nil, errNoRing
	}
	r := &Ring{InnerPID: int(header.PID), header: header, words: words, tail: header.Tail.Load() &^ 1, names: map[string]string{}}
	if header.On.Load() == 0 { // what overflowed while nobody recorded is no loss
		r.dropped = header.Dropped.Load()
	}
	return r, nil
}

// Read passes on the finished records in the order in which they were begun, keeps the ring switched on,
// and returns how many records were lost. With last set, it waits for none that is unfinished.
func (r *Ring) Read(now time.Duration, last bool, pass func(Record)) (lost int64) {
	size, head := uint32(len(r.words)), r.header.Head.Load()&^1
	if head-r.tail > size {
		r.tail, r.stuckSince, lost = head, 0, 1
	}
	// Stamps that lead to no record are paid for out of this, so that a forged ring costs no more than a full one.
	effort := 2 * int(size)
	for skipping := false; r.tail != head && effort > 0; {
		words := r.copyRecord(head-r.tail, &effort)
		if record, ok := r.decode(words); ok {
			r.tail, skipping = r.tail+uint32(len(words)), false
			pass(record)
			continue
		}
		if r.stuckSince == 0 || int32(r.tail-r.stuckHead) >= 0 {
			r.stuckSince, r.stuckHead = now, head
		}
		if !last && now-r.stuckSince < patience {
			break
		}
		if !skipping {
			skipping = true
			lost++
		}
		r.tail += 2
	}
	if r.tail == head {
		r.stuckSince = 0
	}

	r.header.Tail.Store(r.tail)
	r.header.Lease.Store(uint32((now+r.ahead)/time.Second) + wire.LeaseSeconds)
	r.header.Limit.Store(r.tail + size - wire.Reserve(size))
	r.header.On.Store(1)
	r.leased = true
	dropped := r.header.Dropped.Load()
	lost += int64(max(int32(dropped-r.dropped), 0))
	r.dropped = dropped
	return lost
}

// copyRecord returns the whole record at the tail, or nil. The program cannot change the copy.
func (r *Ring) copyRecord(available uint32, effort *int) []uint32 {
	word := func(i uint32) uint32 { return atomic.LoadUint32(&r.words[(r.tail+i)&uint32(len(r.words)-1)]) }
	if word(wire.WordStamp) != ^r.tail {
		return nil
	}
	length := word(wire.WordKind) >> 16
	if length < wire.FixedWords || length%2 != 0 || length > min(available, wire.MaxRecordWords) {
		return nil
	}
	*effort -= int(length)
	sum := r.tail
	for i := uint32(wire.WordKind); i < length; i++ {
		r.copied[i] = word(i)
		sum = wire.Sum(sum, r.copied[i])
	}
	if sum != word(wire.WordSum) {
		return nil
	}
	return r.copied[:length]
}

func (r *Ring) decode(words []uint32) (record Record, ok bool) {
	if words == nil {
		return record, false
	}
	c := cursor.At("marker", unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 4*len(words)), 4*wire.WordKind)
	record.Kind, record.Stamp = wire.Kind(c.U32()), ^r.tail
	record.TID, record.Time, record.Value = int(c.U32()), time.Duration(c.U64())-r.ahead, c.U64()
	nameSize, categorySize, textSize := c.U8(), c.U8(), c.U16()
	padded := func(size uint64) []byte {
		text := c.Bytes(size)
		c.Bytes(-size % 4)
		return text
	}
	record.Name = r.name(padded(uint64(nameSize)))
	record.Category = r.name(padded(uint64(categorySize)))
	record.Text = valid(padded(uint64(textSize)))
	return record, c.Err() == nil && textSize <= wire.MaxText
}

func (r *Ring) name(raw []byte) string {
	name, known := r.names[string(raw)]
	if !known {
		if len(r.names) == maxNames {
			clear(r.names)
		}
		name = valid(raw)
		r.names[string(raw)] = name
	}
	return name
}

func valid(raw []byte) string { return strings.ToValidUTF8(string(raw), string(utf8.RuneError)) }

// Lapsed reports whether the program has given the recorder up for dead since the last Read.
func (r *Ring) Lapsed() bool { return r.leased && r.header.On.Load() == 0 }

// Close sends the program back to its cheap path, and leaves the ring to the next recorder.
func (r *Ring) Close() {
	r.header.On.Store(0)
	r.unmap()
}
