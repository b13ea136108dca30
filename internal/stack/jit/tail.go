package jit

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"time"
)

// Tail follows a file as it grows, and dates its entries by when they appear.
type Tail struct {
	// Prompt means that the writer is known to have no buffer. Any other may hold an entry back from one write to the next.
	Prompt bool

	newParser func() Parser
	parser    Parser
	offset    int64
	last      []byte // what lies just before offset
	pending   []byte // the start of an entry
	// quiet is a time by which all that had been announced has been read.
	quiet  time.Duration
	looked time.Duration // when the last Read began
}

// NewTail returns a Tail at the start of a file.
func NewTail(newParser func() Parser) *Tail {
	return &Tail{newParser: newParser, parser: newParser(), quiet: Always.From, looked: Always.From}
}

// Skip passes over what the file holds now. If it is written afresh, it is read from its start.
func (t *Tail) Skip(file io.ReaderAt, size int64) {
	const remembered = 256
	t.offset, t.last = size, make([]byte, min(size, remembered))
	_, _ = file.ReadAt(t.last, size-int64(len(t.last))) // a file that has shrunk will not match
}

// Read takes what has been added to a file, whose size was found within now. An error says what was skipped.
func (t *Tail) Read(file io.ReaderAt, size int64, now Span) (err error) {
	if size != t.offset && t.rewritten(file) {
		t.parser, t.offset, t.pending = t.newParser(), 0, nil
	}
	grew := t.offset < size
	if grew {
		const chunk = 1 << 20
		for t.offset < size {
			had, want := len(t.pending), int(min(size-t.offset, chunk))
			data := slices.Grow(t.pending, want)[:had+want]
			n, _ := file.ReadAt(data[had:], t.offset)
			if n == 0 {
				break
			}
			// No runtime writes a hole, and anyone can make one that would take hours to read.
			hole := had == 0 && bytes.Count(data[:n], []byte{0}) == chunk
			used, problem := t.parser.Parse(data[:had+n], Span{t.quiet, now.To})
			if t.pending = data[:had+n]; used > 0 {
				t.pending = bytes.Clone(t.pending[used:])
			}
			t.offset, err = t.offset+int64(n), cmp.Or(problem, err)
			if hole {
				t.offset = size
			}
		}
		t.Skip(file, t.offset)
	}
	switch {
	case size == 0 || len(t.pending) > 0: // a writer that stops within an entry, or has written none, may be holding more
	case t.Prompt:
		t.quiet = now.From
	case grew: // it has emptied its buffer since the last look
		t.quiet = t.looked
	}
	t.looked = now.From
	return err
}

func (t *Tail) rewritten(file io.ReaderAt) bool {
	now := make([]byte, len(t.last))
	n, _ := file.ReadAt(now, t.offset-int64(len(now)))
	return !bytes.Equal(now[:n], t.last)
}

// Cut returns an error if what has been read ends within an entry.
func (t *Tail) Cut() error {
	if len(bytes.TrimSpace(t.pending)) > 0 {
		return t.parser.Cut()
	}
	return nil
}
