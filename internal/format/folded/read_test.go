package folded

import (
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/profile/calltree"
)

func readAndWrite(text string) (string, error) {
	p, err := Read([]byte(text))
	if err != nil {
		return "", err
	}
	var out strings.Builder
	if err = p.Check(); err == nil {
		err = Write(&out, calltree.New(p, calltree.Options{}).Select(calltree.Selection{}), false)
	}
	return out.String(), err
}

func TestReadTextAsPeopleSaveIt(t *testing.T) {
	const clean = "main;café au lait 2\nmain;f(int, char) 30\n"
	deep := strings.Repeat("f;", 10_000) + "g 1\n"
	for text, want := range map[string]string{
		clean: clean,
		"\ufeffmain;café au lait 2\r\n\r\nmain;f(int, char) 30":                           clean,
		"main;café au lait 2\rmain;f(int, char) 30\r":                                     clean,
		"# 32\n  main; café au lait;\t2 \nmain;f(int, char)  3e1\nmain 0":                 clean,
		"main;café au lait 1.5\n\ufeffmain;café au lait .5\nmain;f(int, char) 30.0\n\x1a": clean,
		"{closure};#private 1\n": "{closure};#private 1\n",
		"a 123456789012345\n":    "a 123456789012345\n",
		deep:                     deep,
	} {
		if got, err := readAndWrite(text); err != nil || got != want || !Is([]byte(text), false) {
			t.Errorf("%.60q gives %.60q, %v", text, got, err)
		}
	}
}

func TestReadNamesTheBadLine(t *testing.T) {
	for _, line := range []string{"a;b", "a -1", "a 1,5", "a NaN", "a inf", "a 0x10", "a 1e999", "a 2e18", "caf\xe9 1"} {
		if _, err := readAndWrite("a 1\r\n\r\n" + line + "\r\n"); err == nil || !strings.Contains(err.Error(), "line 3 ") {
			t.Errorf("%q: got %v, want an error for line 3", line, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("\ufeff# c\r\nmain;a b 1.5\n;; 2\n#\n7\nx 1e17")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Read([]byte(text)); err == nil && (p.Check() != nil || p.Meta.Duration < 0) {
			t.Errorf("an inconsistent profile: %v", p.Check())
		}
	})
}
