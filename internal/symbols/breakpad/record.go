package breakpad

import (
	"bytes"
	"math"
)

// lines hands out a file's records.
type lines struct {
	data  []byte
	pos   int
	start int // of the last record
}

// next returns the next line that is not blank.
func (l *lines) next() (record, bool) {
	for l.pos < len(l.data) {
		line := l.data[l.pos:]
		if end := bytes.IndexByte(line, '\n'); end >= 0 {
			line = line[:end]
		}
		l.start, l.pos = l.pos, l.pos+len(line)+1
		for len(line) > 0 && line[len(line)-1] <= ' ' {
			line = line[:len(line)-1]
		}
		if len(line) > 0 {
			return record{text: skipSpace(line)}, true
		}
	}
	return record{}, false
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// record is the unread fields of a line. As with a cursor, its first failure sticks.
type record struct {
	text []byte
	bad  bool
}

func (r *record) word() []byte {
	end := 0
	for end < len(r.text) && r.text[end] > ' ' {
		end++
	}
	word := r.text[:end]
	r.text = skipSpace(r.text[end:])
	return word
}

// take consumes the next field if it is keyword.
func (r *record) take(keyword string) bool {
	n := len(keyword)
	if len(r.text) < n || string(r.text[:n]) != keyword || len(r.text) > n && r.text[n] > ' ' {
		return false
	}
	r.text = skipSpace(r.text[n:])
	return true
}

func (r *record) hex() uint32 { return r.number(16) }

// decimal reads a negative number, which some writers have for "unknown", as none.
func (r *record) decimal() uint32 {
	if len(r.text) > 0 && r.text[0] == '-' {
		r.word()
		return none
	}
	return r.number(10)
}

const none = math.MaxUint32

func (r *record) number(base uint64) uint32 {
	word := r.word()
	r.bad = r.bad || len(word) == 0
	var n uint64
	for _, c := range word {
		d := digit(c)
		if n = n*base + d; d >= base || n > math.MaxUint32 {
			r.bad = true
			return 0
		}
	}
	return uint32(n)
}

func digit(c byte) uint64 {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return uint64(c - '0')
	case 'a' <= lower && lower <= 'f':
		return uint64(lower-'a') + 10
	}
	return math.MaxUint8
}

// span is a range of relative addresses.
type span struct{ start, size uint32 }

func (r *record) span() span { return span{r.hex(), r.hex()} }

func (s span) covers(a uint32) bool { return a >= s.start && a-s.start < s.size }
func (s span) end() uint64          { return uint64(s.start) + uint64(s.size) }
