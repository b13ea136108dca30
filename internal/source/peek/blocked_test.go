//go:build linux

package peek

import (
	"errors"
	"fmt"
	"testing"
)

const sleeping = "230 0x0 0x1 0x7ffc10 0x3 0x4 0xffffffffffffffff 0x7ffc08 0x7f1234\n"

func TestParseCall(t *testing.T) {
	for text, want := range map[string]Call{
		sleeping:                 {230, [6]uint64{0, 1, 0x7ffc10, 3, 4, 1<<64 - 1}, 0x7ffc08, 0x7f1234},
		"-1 0x7ffc08 0x401000\n": {Number: -1, SP: 0x7ffc08, PC: 0x401000},
	} {
		if got, err := ParseCall([]byte(text)); got != want || err != nil {
			t.Errorf("ParseCall(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
	if _, err := ParseCall([]byte("running\n")); !errors.Is(err, ErrRunning) {
		t.Errorf("a running thread gives %v", err)
	}
	for _, text := range []string{"", "230 0x1 0x2", "-1 0x1", "-1 0x1 zz", "x 0 0 0 0 0 0 0 0", sleeping[:30]} {
		if got, err := ParseCall([]byte(text)); err == nil {
			t.Errorf("ParseCall(%q) = %+v, want an error", text, got)
		}
	}
}

func FuzzParseCall(f *testing.F) {
	for _, seed := range []string{sleeping, "-1 0x1 0x2\n", "running\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := ParseCall(text)
		if err != nil {
			return
		}
		printed := fmt.Append(nil, c.Number)
		for _, arg := range c.Args {
			if c.Number >= 0 {
				printed = fmt.Appendf(printed, " %#x", arg)
			}
		}
		printed = fmt.Appendf(printed, " %#x %#x\n", uint64(c.SP), uint64(c.PC))
		if again, err := ParseCall(printed); again != c || err != nil {
			t.Errorf("%q gives %+v, but as the kernel would print it, %+v, %v", text, c, again, err)
		}
	})
}
