package firefox

import (
	"encoding/json"
	"io"
	"strconv"
	"time"
)

const flushSize = 64 << 10

// encoder streams JSON, and places the commas. Its first error sticks.
type encoder struct {
	w     io.Writer
	buf   []byte
	comma bool // whether one goes before the next value
	err   error
}

func (e *encoder) flush() {
	if e.err == nil {
		_, e.err = e.w.Write(e.buf)
	}
	e.buf = e.buf[:0]
}

// next returns the buffer, ready for a value.
func (e *encoder) next() []byte {
	if len(e.buf) >= flushSize {
		e.flush()
	}
	if e.comma {
		return append(e.buf, ',')
	}
	e.comma = true
	return e.buf
}

// key starts a member, whose name needs no escapes.
func (e *encoder) key(name string) *encoder {
	e.buf = append(append(append(e.next(), '"'), name...), '"', ':')
	e.comma = false
	return e
}

func (e *encoder) raw(text string) { e.buf = append(e.next(), text...) }

func (e *encoder) int(n int64) { e.buf = strconv.AppendInt(e.next(), n, 10) }

func (e *encoder) bool(b bool) { e.buf = strconv.AppendBool(e.next(), b) }

func (e *encoder) duration(d time.Duration, u unit) { e.buf = u.append(e.next(), int64(d)) }

// optional writes null in place of none.
func (e *encoder) optional(n, none int64) {
	if n == none {
		e.raw("null")
	} else {
		e.int(n)
	}
}

// string writes s, with U+FFFD for each byte that is not UTF-8.
func (e *encoder) string(s string) {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			e.value(s)
			return
		}
	}
	e.buf = append(append(append(e.next(), '"'), s...), '"')
}

// value writes something small, by reflection.
func (e *encoder) value(v any) {
	text, err := json.Marshal(v)
	if e.err == nil {
		e.err = err
	}
	e.buf = append(e.next(), text...)
}

func (e *encoder) object(members func()) {
	e.buf, e.comma = append(e.next(), '{'), false
	members()
	e.buf, e.comma = append(e.buf, '}'), true
}

func (e *encoder) array(n int, element func(i int)) {
	e.buf, e.comma = append(e.next(), '['), false
	for i := 0; i < n && e.err == nil; i++ {
		element(i)
	}
	e.buf, e.comma = append(e.buf, ']'), true
}

// column is a table's member, with what writes its cell in row i.
type column struct {
	name string
	cell func(i int)
}

func (e *encoder) constant(name, text string) column {
	return column{name, func(int) { e.raw(text) }}
}

func (e *encoder) table(rows int, columns ...column) {
	e.object(func() { e.columns(rows, columns...) })
}

func (e *encoder) columns(rows int, columns ...column) {
	e.key("length").int(int64(rows))
	for _, c := range columns {
		e.key(c.name).array(rows, c.cell)
	}
}
