package stubs

import (
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

func TestShapeAt(t *testing.T) {
	// A stack probe; push %rbp; mov %rsp,%rbp; sub $16,%rsp; dec %edi; jne .-2; add $16,%rsp; pop %rbp; nop; ret
	const method = "\x89\x04\x24\x55\x48\x89\xe5\x48\x83\xec\x10\xff\xcf\x75\xfc\x48\x83\xc4\x10\x5d\x90\xc3"
	for _, c := range []struct {
		text string
		at   addr.File
		want Shape
	}{
		{method, 0, Frameless}, {method, 3, Frameless}, {method, 4, PushedFP}, {method, 7, Framed},
		{method, 13, Framed}, {method, 19, Framed}, {method, 20, Frameless}, {method, 22, Unclear},
		{"\x90\xff\xe1", 0, Dispatches}, // nop; jmp *%rcx
		{"\x58\xc3", 0, Unclear},        // pop %rax; ret
	} {
		text := insn.Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return []byte(c.text[min(int(a), len(c.text)):]) }}
		if got := ShapeAt(text, c.at); got != c.want {
			t.Errorf("%x at %d: shape %d, want %d", c.text, c.at, got, c.want)
		}
	}
}
