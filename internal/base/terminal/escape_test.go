package terminal

import "testing"

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		"std::vector<é>::at": "std::vector<é>::at",
		"a\x1b[2Jb\n":        `a\x1b[2Jb\x0a`,
		"\u009b31m\u202e":    `\u009b31m\u202e`,
		"raw\x9bbyte":        "raw\ufffdbyte",
	} {
		if got := Escape(in); got != want {
			t.Errorf("Escape(%q) = %q; want %q", in, got, want)
		}
	}
}
