// Package terminal writes for people: it keeps foreign text harmless, and shows progress.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out what a terminal would act on, so that a name from a
// binary or a profile stays one line of text.
func Escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, isActive) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		switch {
		case !isActive(r):
			b.WriteRune(r)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// EscapeLines is Escape for a message of several lines.
func EscapeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}

func isActive(r rune) bool {
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}
