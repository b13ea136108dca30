package firefox

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

// table is an object of columns that all have its number of rows.
type table struct {
	object
	rows int
}

func (v value) table() table {
	t := table{object: v.object()}
	length := t.get("length")
	if !length.present() {
		length.fail("is missing")
	}
	length.decode(&t.rows)
	// A row takes two bytes at least, so a false length cannot claim much memory.
	if t.rows < 0 || t.rows > min(len(v.text)/2, math.MaxInt32) {
		length.fail("is %d, which its columns do not hold", t.rows)
	}
	if v.d.err != nil {
		t.rows = 0
	}
	return t
}

// cells walks a column. cell reads the start of its text, and returns the length taken, or 0 to refuse it.
func (v value) cells(rows int, want string, cell func(row int, text []byte) int) {
	if !v.is('[', "an array") {
		return
	}
	row := 0
	v.list(']', func(pos int) int {
		if row == rows {
			v.fail("has more than the table's %d rows", rows)
			return pos
		}
		n := cell(row, v.text[pos:])
		if n == 0 {
			v.fail("has %.30q in row %d, which is not %s", v.text[pos:v.end(pos)], row, want)
		}
		row++
		return pos + n
	})
	if row != rows {
		v.fail("has %d of the table's %d rows", row, rows)
	}
}

// bounds are the integers that a column may hold. If it is nullable, null reads as low.
type bounds struct {
	low, high int64
	nullable  bool
	want      string
}

func rowOf(name string, rows int) bounds {
	return bounds{0, int64(rows) - 1, false, "a row of " + name}
}

// optionalRowOf takes both ways that the format has of saying none: null and -1.
func optionalRowOf(name string, rows int) bounds {
	return bounds{profile.None, int64(rows) - 1, true, "a row of " + name}
}

// ints reads a column of integers. set sees only those within b.
func (v value) ints(rows int, b bounds, set func(row int, n int64)) {
	v.cells(rows, b.want, func(row int, text []byte) int {
		n, length := parseInt(text)
		if length == 0 && b.nullable && isNull(text) {
			n, length = b.low, len("null")
		}
		if length == 0 || n < b.low || n > b.high {
			return 0
		}
		set(row, n)
		return length
	})
}

func (t table) ints(name string, b bounds, set func(row int, n int64)) {
	t.get(name).ints(t.rows, b, set)
}

// multiples reads a column of multiples of u.
func multiples[T ~int64](t table, name string, u unit) []T {
	list := make([]T, t.rows)
	t.get(name).cells(t.rows, "a number within range", func(row int, text []byte) int {
		n, length := u.parse(text)
		list[row] = T(n)
		return length
	})
	return list
}

// times reads a table's times, in either of their forms.
func (t table) times() []time.Duration {
	if t.get("time").present() {
		return multiples[time.Duration](t, "time", millisecond)
	}
	list := multiples[time.Duration](t, "timeDeltas", millisecond)
	for i := 1; i < len(list); i++ {
		list[i] += list[i-1]
	}
	return list
}

// optionalTimes reads a column of milliseconds. set does not see the nulls.
func (t table) optionalTimes(name string, set func(row int, at time.Duration)) {
	t.get(name).cells(t.rows, "a number within range", func(row int, text []byte) int {
		if isNull(text) {
			return len("null")
		}
		at, length := millisecond.parse(text)
		set(row, time.Duration(at))
		return length
	})
}

func (v value) floats(rows int) []float64 {
	list := make([]float64, rows)
	v.cells(rows, "a number within range", func(row int, text []byte) (length int) {
		list[row], length = parseFloat(text)
		return length
	})
	return list
}

// parseFloat reads the number at the start of text. Its length is 0 if there is none.
func parseFloat(text []byte) (f float64, length int) {
	for length < len(text) && (isDigit(text[length]) || strings.IndexByte("+-.eE", text[length]) >= 0) {
		length++
	}
	f, err := strconv.ParseFloat(string(text[:length]), 64)
	if err != nil {
		return 0, 0
	}
	return f, length
}

// parseInt reads the integer at the start of text. Its length is 0 if there is none.
func parseInt(text []byte) (n int64, length int) {
	start, sign := 0, int64(1)
	if len(text) > 0 && text[0] == '-' {
		start, sign = 1, -1
	}
	magnitude, end := digits(text, start)
	if end == start || end-start > maxDigits || end < len(text) && (text[end] == '.' || text[end]|0x20 == 'e') {
		return 0, 0
	}
	return sign * int64(magnitude), end
}

func isNull(text []byte) bool { return bytes.HasPrefix(text, []byte("null")) }
