package firefox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"
)

// maxDepth bounds the nesting of JSON. A profile needs fewer than 20 levels.
const maxDepth = 100

// decoder keeps the first error of the values that it hands out. After one, they all read as empty.
type decoder struct{ err error }

// value is a piece of JSON that has been delimited and not yet parsed, so that
// members can be read in any order and unknown ones cost next to nothing.
type value struct {
	d    *decoder
	path string
	text []byte // empty if the member is absent
}

func (v value) fail(format string, args ...any) {
	if v.d.err == nil {
		v.d.err = fmt.Errorf("%w: %s %s", ErrCorrupt, v.name(), fmt.Sprintf(format, args...))
	}
}

func (v value) name() string {
	if v.path == "" {
		return "its text"
	}
	return v.path[1:]
}

// present reports whether v is there and not null.
func (v value) present() bool { return len(v.text) > 0 && string(v.text) != "null" }

// is reports whether v starts with first, and fails if not.
func (v value) is(first byte, what string) bool {
	if len(v.text) == 0 {
		v.fail("is missing")
	} else if v.text[0] != first {
		v.fail("is not %s", what)
	}
	return v.d.err == nil
}

// decode reads something small, by reflection. An absent value leaves into alone.
func (v value) decode(into any) {
	if v.d.err == nil && len(v.text) > 0 {
		if err := json.Unmarshal(v.text, into); err != nil {
			v.fail("is malformed (%v)", err)
		}
	}
}

// string reads an absent value as empty.
func (v value) string() (s string) {
	if t := v.text; len(t) >= 2 && t[0] == '"' && bytes.IndexByte(t, '\\') < 0 && utf8.Valid(t) {
		return string(t[1 : len(t)-1])
	}
	v.decode(&s)
	return s
}

func (v value) isString() bool { return len(v.text) > 0 && v.text[0] == '"' }

func (v value) isObject() bool { return len(v.text) > 0 && v.text[0] == '{' }

// ifString reads anything but a string as empty.
func (v value) ifString() string {
	if !v.isString() {
		return ""
	}
	return v.string()
}

type object struct {
	value
	members map[string][]byte
}

func (v value) object() object {
	o := object{v, map[string][]byte{}}
	if !v.is('{', "an object") {
		return o
	}
	v.list('}', func(pos int) int {
		key := value{v.d, v.path, v.text[pos:v.end(pos)]}
		pos = skipSpace(v.text, pos+len(key.text))
		if v.d.err != nil || key.text[0] != '"' || !v.expect(pos, ':') {
			v.fail("is not valid JSON")
			return pos
		}
		pos = skipSpace(v.text, pos+1)
		end := v.end(pos)
		o.members[key.string()] = v.text[pos:end]
		return end
	})
	return o
}

func (o object) get(key string) value { return value{o.d, o.path + "." + key, o.members[key]} }

// each visits the elements of an array.
func (v value) each(visit func(element value)) {
	if !v.is('[', "an array") {
		return
	}
	i := 0
	v.list(']', func(pos int) int {
		end := v.end(pos)
		visit(value{v.d, v.path + "[" + strconv.Itoa(i) + "]", v.text[pos:end]})
		i++
		return end
	})
}

// list walks the items between v's brackets. item is given where one starts, and returns where it ends.
func (v value) list(closer byte, item func(pos int) int) {
	pos := skipSpace(v.text, 1)
	if pos == len(v.text) || v.text[pos] != closer {
		for {
			pos = skipSpace(v.text, item(pos))
			if v.d.err != nil || pos == len(v.text) || v.text[pos] != ',' {
				break
			}
			pos = skipSpace(v.text, pos+1)
		}
	}
	if v.expect(pos, closer) && skipSpace(v.text, pos+1) != len(v.text) {
		v.fail("is followed by something else")
	}
}

func (v value) expect(pos int, c byte) bool {
	if pos >= len(v.text) {
		v.cut()
	} else if v.text[pos] != c {
		v.fail("is not valid JSON")
	}
	return v.d.err == nil
}

func (v value) cut() {
	if v.d.err == nil {
		v.d.err = ErrCut
	}
}

// end returns where the value that starts at pos ends. It only matches brackets
// and quotes; what is inside is checked when it is read.
func (v value) end(pos int) int {
	text, depth := v.text, 0
	for i := pos; i < len(text); i++ {
		switch text[i] {
		case '"':
			if i = closingQuote(text, i); depth == 0 && i < len(text) {
				return i + 1
			}
		case '[', '{':
			if depth++; depth > maxDepth {
				v.fail("nests deeper than %d levels", maxDepth)
				return pos
			}
			i += flatRun(text[i+1:])
		case ']', '}', ',', ':', ' ', '\t', '\r', '\n':
			if depth == 0 {
				if i == pos {
					v.fail("is not valid JSON")
				}
				return i
			}
			if text[i] == ']' || text[i] == '}' {
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
	}
	v.cut()
	return pos
}

// flatRun returns how much of the start of a column can be passed at memchr's
// speed, for holding no bracket and no quote.
func flatRun(text []byte) int {
	const block = 512
	n := 0
	for ; n+block <= len(text); n += block {
		if slices.ContainsFunc([]byte(`"][}{`), func(c byte) bool { return bytes.IndexByte(text[n:n+block], c) >= 0 }) {
			break
		}
	}
	return n
}

// closingQuote returns len(text) if the string that opens at pos has no end.
func closingQuote(text []byte, pos int) int {
	for {
		n := bytes.IndexByte(text[pos+1:], '"')
		if n < 0 {
			return len(text)
		}
		pos += 1 + n
		escapes := 0
		for text[pos-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return pos
		}
	}
}

func skipSpace(text []byte, pos int) int {
	for pos < len(text) && text[pos] <= ' ' && (text[pos] == ' ' || text[pos] == '\n' || text[pos] == '\r' || text[pos] == '\t') {
		pos++
	}
	return pos
}
