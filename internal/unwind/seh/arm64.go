package seh

import (
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// On arm64 each unwind code stands for one instruction of a prologue or an
// epilogue (Microsoft, "ARM64 exception handling"), so counting tells how much of either has run.

// The low bits of an entry's data.
const (
	fullRecord = iota
	packedFunction
	packedFragment // with neither prologue nor epilogue
)

const instructionSize = 4

func (t *Table) readARM64Entry(c *cursor.Cursor) entry {
	e := entry{start: addr.Rel(c.U32()), data: c.U32()}
	if e.data&3 != fullRecord {
		e.size = instructionSize * bits(e.data, 2, 11)
	} else if e.data != 0 {
		record := t.at(e.data)
		e.size = instructionSize * bits(record.U32(), 0, 18)
	}
	return e
}

func bits(word uint32, low, count uint) uint32 { return word >> low & (1<<count - 1) }

func (t *Table) undoARM64(e entry, offset uint32, f *frame) error {
	at, length := int(offset/instructionSize), int(e.size/instructionSize)
	if e.data&3 != fullRecord {
		return e.blame(undoPacked(e.data, at, length, f))
	}
	c := t.at(e.data)
	header := c.U32()
	if version := bits(header, 18, 2); version != 0 {
		c.Failf("unwind data of version %d", version)
	}
	endsInEpilogue, epilogues, words := bits(header, 21, 1) != 0, bits(header, 22, 5), bits(header, 27, 5)
	if epilogues == 0 && words == 0 {
		more := c.U32()
		epilogues, words = bits(more, 0, 16), bits(more, 16, 8)
	}
	// The last epilogue that starts at or before the place, if any.
	start, firstCode, found := 0, epilogues, endsInEpilogue
	if !endsInEpilogue {
		start, firstCode, found = findScope(c.Bytes(4*uint64(epilogues)), at)
	}
	codes := c.Bytes(4 * uint64(words))
	if c.Err() != nil {
		return e.blame(c.Err())
	}

	var room [32]step
	if found {
		epilogue, err := decodeSteps(codes, firstCode, room[:0])
		if err != nil {
			return e.blame(err)
		}
		if endsInEpilogue {
			start = length - epilogue.length() - 1
		}
		if at >= start && at-start <= epilogue.length() { // the last instruction, which leaves, has no step
			epilogue.undo(at-start, f)
			return nil
		}
	}
	prologue, err := decodeSteps(codes, 0, room[:0])
	prologue.undo(prologue.length()-at, f)
	return e.blame(err)
}

func findScope(scopes []byte, at int) (start int, firstCode uint32, found bool) {
	scope := func(i int) uint32 {
		c := cursor.At("epilogue scopes", scopes, 4*uint64(i))
		return c.U32()
	}
	i := sort.Search(len(scopes)/4, func(i int) bool { return int(bits(scope(i), 0, 18)) > at }) - 1
	if i < 0 {
		return 0, 0, false
	}
	return int(bits(scope(i), 0, 18)), bits(scope(i), 22, 10), true
}
