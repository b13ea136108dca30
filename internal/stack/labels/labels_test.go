package labels

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestName(t *testing.T) {
	fill := strings.Repeat("x", MaxText-3)
	for text, want := range map[string]string{
		"plain\x00rest":  "plain",
		"":               unnamed,
		"a\xff\xfeb\xc3": "a\uFFFDb\uFFFD",
		fill + "€ more":  fill + "€",
		fill + "x€":      fill + "x",
		fill + "😀":       fill,
		fill + "xx\xff":  fill + "xx\uFFFD",
	} {
		if got := Name([]byte(text)); got != want {
			t.Errorf("Name(%q) = %q, want %q", text, got, want)
		}
	}
}

const stackAt, loadedAt = 0x7ffd0000, 0x5500000000

// fixture is a library with one label, loaded at loadedAt.
type fixture struct {
	*Binary
	push, names, inScope, outOfScope uint64
}

func newFixture(t testing.TB) fixture {
	if arch.Host() != arch.AMD64 {
		testenv.Skip(t, testenv.NotAMD64)
	}
	file, err := object.Open(testenv.Compile(t, "one.so", "gcc", "-O2", "-s", "-shared", "-fPIC", "testdata/one.c"))
	if err != nil {
		t.Fatal(err)
	}
	m := module.New(file, nil)
	t.Cleanup(m.Close)
	find := func(text string) uint64 { return loadedAt + uint64(strings.Index(string(file.Bytes()), text)) }
	push, pop := find(x86Marks.push), find(x86Marks.pop)
	return fixture{Open(m), push, find("Kind\x00One"), pop, pop + uint64(len(x86Marks.pop))}
}

func (f fixture) labels(pc uint64, stack []byte) []Label {
	frame := unwind.Frame{Region: &unwind.Region{Base: loadedAt}, Address: addr.Runtime(pc), PC: addr.Runtime(pc), SP: stackAt}
	return f.Append(nil, []unwind.Frame{frame}, &unwind.Memory{Start: stackAt, Stack: stack})
}

func words(values ...uint64) (stack []byte) {
	for _, v := range values {
		stack = binary.LittleEndian.AppendUint64(stack, v)
	}
	return stack
}

func TestOnlyATrueRecordIsALabel(t *testing.T) {
	f := newFixture(t)
	const first, second = cookie ^ stackAt, cookie ^ (stackAt + 24)
	one := []Label{{Name: "One", Category: "Kind", Push: addr.Rel(f.push - loadedAt)}}
	for name, c := range map[string]struct {
		pc    uint64
		stack []byte
		want  []Label
	}{
		"live":                      {f.inScope, words(first, f.push, f.names), one},
		"with a stale twin":         {f.inScope, words(first, f.push, f.names, second, f.push, f.names), one},
		"with a twin that differs":  {f.inScope, words(first, f.push, f.names, second, f.push, f.names+1), nil},
		"before the push":           {f.push, words(first, f.push, f.names), nil},
		"after the pop":             {f.outOfScope, words(first, f.push, f.names), nil},
		"a copy at another address": {f.inScope, words(0, first, f.push, f.names), nil},
		"no mark":                   {f.inScope, words(first, f.push+1, f.names), nil},
		"names outside the file":    {f.inScope, words(first, f.push, stackAt), nil},
		"cut short":                 {f.inScope, words(first, f.push), nil},
		"text cut short":            {f.inScope, words(first^hasText, f.push, f.names, 'x'), nil},
	} {
		if got := f.labels(c.pc, c.stack); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func FuzzFrame(fuzz *testing.F) {
	f := newFixture(fuzz)
	fuzz.Add(uint16(f.inScope), append(words(cookie^stackAt^hasText, f.push, f.names), strings.Repeat("é", MaxText)...))
	fuzz.Fuzz(func(t *testing.T, pc uint16, stack []byte) {
		for _, label := range f.labels(loadedAt+uint64(pc), stack) {
			if !utf8.ValidString(label.Name+label.Category) || uint64(label.Push) != f.push-loadedAt {
				t.Errorf("got %+v", label)
			}
		}
	})
}
