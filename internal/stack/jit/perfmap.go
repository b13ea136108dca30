package jit

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// maxLine is the length of the longest line of a perf map.
const maxLine = 1 << 16

// What a parser may have skipped.
var (
	ErrBadLine  = errors.New(`lines that are not "START SIZE NAME" in hexadecimal were skipped`)
	ErrHalfLine = errors.New("its last line is half written, and was skipped")
	ErrOverlap  = errors.New("entries that overlap were skipped")
	ErrTooMany  = errors.New("it names more than 4,194,304 functions, and the rest were skipped")
)

// Parser takes a file piece by piece.
type Parser interface {
	// Parse reads the whole entries at the start of data, which were written
	// within appeared, and returns their length. An error says what it skipped.
	Parse(data []byte, appeared Span) (used int, err error)
	// Cut is the error for a file that ends within an entry.
	Cut() error
}

type mapParser struct {
	table    *Table
	overlong bool // within a line that is being skipped
}

// MapParser returns a parser that adds a perf map's lines to t.
func (t *Table) MapParser() Parser { return &mapParser{table: t} }

func (*mapParser) Cut() error { return ErrHalfLine }

func (p *mapParser) Parse(data []byte, appeared Span) (used int, err error) {
	used = bytes.LastIndexByte(data, '\n') + 1
	whole := data[:used]
	if p.overlong && used > 0 {
		_, whole, _ = bytes.Cut(whole, []byte{'\n'})
		p.overlong = false
	}
	codes, err := parseLines(whole)
	for _, c := range codes {
		if p.table.mapped.count == MaxCodes {
			return len(data), ErrTooMany
		}
		c.appeared = appeared
		p.table.mapped.add(c)
	}
	if len(data)-used > maxLine {
		p.overlong = true
		return len(data), ErrBadLine
	}
	return used, err
}

func parseLines(text []byte) (codes []*Code, err error) {
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		start, rest, hasStart := cutHex(line)
		size, name, hasSize := cutHex(rest)
		switch {
		case len(line) == 0, hasStart && hasSize && size == 0:
		case !hasStart || !hasSize || len(line) > maxLine || !fits(start, size):
			err = ErrBadLine
		default:
			codes = append(codes, &Code{Start: addr.Runtime(start), End: addr.Runtime(start + size), Name: validText(name)})
		}
	}
	return codes, err
}

func fits(start, size uint64) bool { return size <= MaxCodeSize && start+size > start }

func validText(b []byte) string { return strings.ToValidUTF8(string(b), "\ufffd") }

// cutHex takes a number that more text follows.
func cutHex(text []byte) (n uint64, rest []byte, ok bool) {
	end := bytes.IndexAny(text, " \t")
	if end < 0 {
		return 0, nil, false
	}
	digits := text[:end]
	if len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' {
		digits = digits[2:]
	}
	n, err := strconv.ParseUint(string(digits), 16, 64)
	return n, bytes.TrimLeft(text[end:], " \t"), err == nil
}

var snapshotSeed = maphash.MakeSeed()

// AddSnapshot takes a perf map that lists all the code that existed at one time. An error says what it skipped.
func (t *Table) AddSnapshot(at time.Duration, perfMap []byte) error {
	var s snapshot
	if n := len(t.snapshots); n > 0 {
		s = t.snapshots[n-1]
	}
	// One map may come by two ways, and a JVM that has settled repeats itself.
	if sum := maphash.Bytes(snapshotSeed, perfMap); len(s.codes) == 0 || sum != s.sum {
		s.codes, s.skipped = parseSnapshot(perfMap, &s)
		s.sum = sum
	}
	if s.at = at; len(s.codes) > 0 {
		t.snapshots = slices.Insert(t.snapshots, t.snapshotsBefore(at), s)
	}
	return s.skipped
}

func parseSnapshot(perfMap []byte, last *snapshot) (codes []*Code, err error) {
	whole := bytes.LastIndexByte(perfMap, '\n') + 1
	all, err := parseLines(perfMap[:whole])
	if len(bytes.TrimSpace(perfMap[whole:])) > 0 {
		err = ErrHalfLine
	}
	slices.SortFunc(all, func(a, b *Code) int { return cmp.Compare(a.Start, b.Start) })
	all = slices.CompactFunc(all, func(a, b *Code) bool { return *a == *b })
	var reach addr.Runtime
	for i, c := range all {
		overlaps := c.Start < reach || i+1 < len(all) && all[i+1].Start < c.End
		if reach = max(reach, c.End); overlaps {
			err = ErrOverlap
			continue
		}
		if old := last.find(c.Start); old != nil && *old == *c {
			c = old // most code stays, and is stored once
		}
		codes = append(codes, c)
	}
	return codes, err
}
