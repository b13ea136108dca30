package jit

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// The format is that of Linux's tools/perf/Documentation/jitdump-specification.txt.
const (
	dumpMagic         = 0x4a695444
	dumpHeaderSize    = 40
	recordHeaderSize  = 16
	flagArchTimestamp = 1

	recordLoad      = 0
	recordMove      = 1
	recordDebugInfo = 2
	recordUnwinding = 4

	maxRecord = MaxCodeSize
	// maxPending bounds the line tables that wait for their code.
	maxPending = 1024
)

// What the parser of a jitdump may have skipped.
var (
	ErrNotDump   = errors.New("it is no little-endian jitdump of version 1 or 2, and was skipped")
	ErrBadRecord = errors.New("malformed records were skipped")
	ErrCorrupt   = errors.New("it is corrupt, and was read only up to the damage")
	ErrCutDump   = errors.New("it is cut short, and was read only up to the cut")
)

// Detail is what a jitdump says of a function besides its name. It stays true when the code moves.
type Detail struct {
	Bytes []byte
	// EHFrame is the function's unwind table, as if loaded at EHFrameAt with the code at Origin.
	EHFrame           []byte
	Origin, EHFrameAt addr.Runtime

	lines []line // in order of offset
}

type line struct {
	offset, number uint32
	file           string
}

// Line returns the source line of an address in c, or "" and 0.
func (c *Code) Line(a addr.Runtime) (file string, number uint32) {
	if c.Detail == nil {
		return "", 0
	}
	lines := c.Detail.lines
	if i := sort.Search(len(lines), func(i int) bool { return addr.Runtime(lines[i].offset) > a-c.Start }); i > 0 {
		return lines[i-1].file, lines[i-1].number
	}
	return "", 0
}

// Clock converts a reading of CLOCK_MONOTONIC to a Table's time, if it can.
type Clock func(monotonic time.Duration) (time.Duration, bool)

type dumpParser struct {
	table           *Table
	clock           Clock // nil if the timestamps are of no use
	started, broken bool
	latest          Span

	byIndex map[uint64]*Code
	// For code that is about to be loaded:
	lines   map[uint64][]line
	ehFrame []byte
}

// DumpParser returns a parser that adds a jitdump's records to t.
func (t *Table) DumpParser(clock Clock) Parser {
	return &dumpParser{table: t, clock: clock, latest: At(Always.From), byIndex: map[uint64]*Code{}, lines: map[uint64][]line{}}
}

func (*dumpParser) Cut() error { return ErrCutDump }

func (p *dumpParser) Parse(data []byte, appeared Span) (used int, err error) {
	for !p.broken {
		c := cursor.New("jitdump", data[used:])
		var size uint32
		var problem error
		if p.started {
			size, problem = p.record(&c, appeared)
		} else {
			size, problem = p.header(&c)
		}
		if err = cmp.Or(problem, err); size == 0 && !p.broken {
			return used, err
		}
		used += int(size)
	}
	return len(data), err
}

// header and record return the size of what they read, or 0 if it is not whole yet.
func (p *dumpParser) header(c *cursor.Cursor) (uint32, error) {
	magic, version, size := c.U32(), c.U32(), c.U32()
	c.Skip(20) // machine, padding, PID and time
	flags := c.U64()
	if c.Err() != nil {
		return 0, nil
	}
	if p.broken = magic != dumpMagic || version < 1 || version > 2 || size < dumpHeaderSize || size > maxRecord; p.broken {
		return 0, ErrNotDump
	}
	if c.SeekTo(uint64(size)); c.Err() != nil {
		return 0, nil
	}
	if p.started = true; flags&flagArchTimestamp != 0 {
		p.clock = nil
	}
	return size, nil
}

func (p *dumpParser) record(c *cursor.Cursor, appeared Span) (uint32, error) {
	kind, size, stamp := c.U32(), c.U32(), time.Duration(c.U64())
	if c.Err() != nil {
		return 0, nil
	}
	if p.broken = size < recordHeaderSize || size > maxRecord; p.broken {
		return 0, ErrCorrupt
	}
	if p.broken = p.table.dumped.count >= MaxCodes; p.broken {
		return 0, ErrTooMany
	}
	body := c.Sub(uint64(size - recordHeaderSize))
	if c.Err() != nil {
		return 0, nil
	}
	switch kind {
	case recordLoad:
		p.load(&body, p.when(stamp, appeared))
	case recordMove:
		p.move(&body, p.when(stamp, appeared))
	case recordDebugInfo:
		p.debugInfo(&body)
	case recordUnwinding:
		// Runtimes and perf put the header last, whatever the specification says.
		total, header := body.U64(), body.U64()
		body.Skip(8) // how much of it is mapped
		p.ehFrame = bytes.Clone(body.Bytes(total - min(header, total)))
	}
	if body.Err() != nil {
		return size, ErrBadRecord
	}
	return size, nil
}

// when keeps the records in order of time, as a log needs them.
func (p *dumpParser) when(stamp time.Duration, appeared Span) Span {
	if p.clock != nil && stamp > 0 {
		if at, ok := p.clock(stamp); ok && at <= appeared.To {
			appeared = At(at)
		}
	}
	p.latest = Span{max(appeared.From, p.latest.From), max(appeared.To, p.latest.From)}
	return p.latest
}

func (p *dumpParser) load(c *cursor.Cursor, appeared Span) {
	c.Skip(16) // PID, TID and an alias of the address
	start, size, index, name := c.U64(), c.U64(), c.U64(), c.CString()
	detail := &Detail{Origin: addr.Runtime(start), EHFrame: p.ehFrame, EHFrameAt: addr.Runtime(start + (size+7)&^7), lines: p.lines[start]}
	p.ehFrame = nil
	delete(p.lines, start)
	if c.Err() != nil || size == 0 {
		return
	}
	if !fits(start, size) {
		c.Failf("code of %d bytes at %#x", size, start)
		return
	}
	if c.Len() >= size {
		detail.Bytes = bytes.Clone(c.Bytes(size))
	}
	code := &Code{Start: addr.Runtime(start), End: addr.Runtime(start + size), Name: validText(name), Detail: detail, appeared: appeared}
	if len(p.byIndex) > 2*p.table.dumped.count+minCompacted {
		maps.DeleteFunc(p.byIndex, func(_ uint64, c *Code) bool { return c.replaced })
	}
	p.byIndex[index] = code
	p.table.dumped.add(code)
}

func (p *dumpParser) move(c *cursor.Cursor, appeared Span) {
	c.Skip(16) // as in a load
	from, to, size, index := c.U64(), c.U64(), c.U64(), c.U64()
	if c.Err() != nil || !fits(to, size) {
		c.Failf("a move of %d bytes to %#x", size, to)
		return
	}
	moved := &Code{Start: addr.Runtime(to), End: addr.Runtime(to + size), appeared: appeared}
	if old := p.byIndex[index]; old != nil && old.Start == addr.Runtime(from) {
		p.table.dumped.add(&Code{Start: old.Start, End: old.End, appeared: appeared})
		moved.Name, moved.Detail, p.byIndex[index] = old.Name, old.Detail, moved
	} else {
		c.Failf("a move of unknown code") // which still ends whatever was at its goal
	}
	p.table.dumped.add(moved)
}

func (p *dumpParser) debugInfo(c *cursor.Cursor) {
	start, count := c.U64(), c.U64()
	var lines []line
	var file string
	for ; count > 0 && c.Err() == nil; count-- {
		at, number := c.U64(), c.U32()
		c.Skip(4) // column
		if name := c.CString(); string(name) != "\xff" && string(name) != file {
			file = validText(name)
		}
		if at-start < MaxCodeSize {
			lines = append(lines, line{uint32(at - start), number, file})
		}
	}
	if len(p.lines) == maxPending {
		clear(p.lines)
	}
	if c.Err() == nil {
		slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.offset, b.offset) })
		p.lines[start] = lines
	}
}

// File returns the source file in which c starts, or "".
func (c *Code) File() string {
	if c.Detail == nil || len(c.Detail.lines) == 0 {
		return ""
	}
	return c.Detail.lines[0].file
}
