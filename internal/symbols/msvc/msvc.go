// Package msvc demangles the C++ names of Microsoft's compiler, and of others that follow its ABI.
//
// It owns that grammar, which Microsoft does not publish, and two ways to spell a name. It is safe for
// concurrent use.
package msvc

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Style is a way to spell a name.
type Style int

const (
	// Short reads like a demangled Itanium name: "ns::Tree<int>::find(char const*) const".
	Short Style = iota
	// Full says all that the name does, as llvm-undname spells it:
	// "public: bool __cdecl ns::Tree<int>::find(char const *) const".
	Full
)

const (
	// Compilers put a hash in place of any name of more than 4,096 bytes.
	maxMangled = 16 << 10
	maxDepth   = 256
	// A name can refer to its own parts, so that a short one stands for gigabytes.
	// This bounds the text of all parts together, and with it time, memory and the result.
	maxText = 4 << 20
)

// ErrTooLarge reports a name that is longer, deeper or stands for more text than any real one.
var ErrTooLarge = errors.New("the name is too large to demangle")

// Demangle spells out a name that starts with a question mark.
func Demangle(name string, style Style) (string, error) {
	if len(name) > maxMangled {
		return "", ErrTooLarge
	}
	p := parser{whole: name, rest: name, full: style == Full, seen: new(backReferences)}
	text := p.symbol()
	if p.rest != "" {
		p.fail()
	}
	if p.err != nil {
		return "", p.err
	}
	return text, nil
}

// parser reads a name from left to right. The first error sticks, and empties the input.
type parser struct {
	whole, rest string
	full        bool
	seen        *backReferences
	depth, text int
	err         error
}

func (p *parser) stop(err error) {
	p.err, p.rest = cmp.Or(p.err, err), ""
}

func (p *parser) fail() {
	if p.err == nil {
		p.stop(fmt.Errorf("not an MSVC name, or of an unknown form, near byte %d", len(p.whole)-len(p.rest)))
	}
}

// enter and leave bracket whatever can nest.
func (p *parser) enter() {
	if p.depth++; p.depth > maxDepth {
		p.stop(ErrTooLarge)
	}
}

func (p *parser) leave() { p.depth-- }

// join makes one text of several, and counts it against maxText.
func (p *parser) join(separator string, parts ...string) string {
	for _, part := range parts {
		p.text += len(part) + len(separator)
		if p.text > maxText {
			p.stop(ErrTooLarge)
			return ""
		}
	}
	return strings.Join(parts, separator)
}

func (p *parser) concat(parts ...string) string { return p.join("", parts...) }

// pick returns the spelling for the style.
func (p *parser) pick(full, short string) string {
	if p.full {
		return full
	}
	return short
}

// peek and next return zero at the end.
func (p *parser) peek() byte {
	if p.rest == "" {
		return 0
	}
	return p.rest[0]
}

func (p *parser) next() byte {
	c := p.peek()
	if c == 0 {
		p.fail()
	} else {
		p.rest = p.rest[1:]
	}
	return c
}

func (p *parser) at(prefix string) bool { return strings.HasPrefix(p.rest, prefix) }

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) expect(prefix string) {
	if !p.take(prefix) {
		p.fail()
	}
}

// more reports whether a list goes on, and takes the "@" that ends it.
func (p *parser) more() bool { return p.err == nil && !p.take("@") }

// since returns what has been read since the input was from.
func (p *parser) since(from string) string { return from[:len(from)-len(p.rest)] }

// lookUp takes the code that the input starts with, if the table has one.
func (p *parser) lookUp(table map[string]string) (string, bool) {
	const longestCode = 3
	for n := 1; n <= min(longestCode, len(p.rest)); n++ {
		if text, ok := table[p.rest[:n]]; ok {
			p.rest = p.rest[n:]
			return text, true
		}
	}
	return "", false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// magnitude reads a digit for 1 to 10, or else hexadecimal in the letters A to P.
func (p *parser) magnitude() (n uint64) {
	if isDigit(p.peek()) {
		return uint64(p.next()-'0') + 1
	}
	for p.more() {
		n = n<<4 | uint64(p.nibble())
	}
	return n
}

func (p *parser) nibble() byte {
	n := p.next() - 'A'
	if n > 15 {
		p.fail()
	}
	return n
}

func (p *parser) signed() int64 {
	if p.take("?") {
		return -int64(p.magnitude())
	}
	return int64(p.magnitude())
}
