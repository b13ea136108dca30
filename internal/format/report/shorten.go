package report

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/skink-profiler/skink/internal/profile/calltree"
)

// TerminalWidth returns the number of columns of w, or 0 if it is no terminal.
func TerminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// shorten fits a function's name into width characters. It gives up template
// arguments first, then parameters, then the start of the name, whose end says most.
func shorten(name string, width int) string {
	fits := func() bool { return utf8.RuneCountInString(name) <= width }
	if fits() {
		return name
	}
	if name = withoutTemplateArguments(name); fits() {
		return name
	}
	if bare := calltree.WithoutParameters(name); bare != name && !strings.HasPrefix(name[len(bare):], "()") {
		name = bare + "(…)"
	}
	if fits() {
		return name
	}
	runes := []rune(name)
	return "…" + string(runes[len(runes)-width+1:])
}

func withoutTemplateArguments(name string) string {
	var b strings.Builder
	depth := 0
	for i := range len(name) {
		c := name[i]
		// Neither operator<< nor -> holds a bracket, and Rust's <T as Trait>::f starts with its subject.
		bracket := i > 0 && !strings.HasSuffix(strings.TrimRight(name[max(0, i-10):i], "<=>"), "operator") && name[i-1] != '-'
		switch {
		case c == '<' && bracket:
			if depth++; depth == 1 {
				b.WriteString("<…")
			}
		case c == '>' && bracket && depth > 0:
			depth--
		}
		if depth == 0 {
			b.WriteByte(c)
		}
	}
	if depth != 0 {
		return name
	}
	return b.String()
}

// clip cuts the end off text that is longer than width characters.
func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}
