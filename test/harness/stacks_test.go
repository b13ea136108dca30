package harness

import "testing"

func TestPatternsMatchWholeAdjacentFrames(t *testing.T) {
	stacks := ParseFolded(t, "main;parse;lex 1\nmain;parser 2\nmain;f(int, char);lib.so+0x10 4\n")
	for pattern, want := range map[string]int{
		"main":                1 + 2 + 4,
		"parse":               1,
		"parse*":              1 + 2,
		"main;lex":            0,
		"main;*;lex":          1,
		"lex;*":               0,
		"f(int, char);lib.s*": 4,
	} {
		if with, without := stacks.With(pattern).Total(), stacks.Without(pattern).Total(); with != want || without != 7-want {
			t.Errorf("%q splits the stacks into %d and %d, want %d and %d", pattern, with, without, want, 7-want)
		}
	}
}
