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
		{method, 0, Shape{Kind: Counted}}, {method, 3, Shape{Kind: Counted}}, {method, 4, Shape{Kind: Counted, RA: 8}},
		{method, 7, Shape{Kind: Counted, PopsFP: true, RA: 8}}, {method, 13, Shape{Kind: Counted, PopsFP: true, FP: 16, RA: 24}},
		{method, 20, Shape{Kind: Counted}}, {method, 22, Shape{}},
		{"\x90\xff\xe1", 0, Shape{Kind: Dispatches}},  // nop; jmp *%rcx
		{"\x58\xc3", 0, Shape{Kind: Counted, RA: 8}},  // pop %rax; ret
		{"\x51\xc3", 0, Shape{Kind: Counted, RA: -8}}, // push %rcx; ret
		{"\xff\xd0" + method, 0, Shape{Kind: Framed}}, // call *%rax, which never returns
	} {
		text := insn.Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return []byte(c.text[min(int(a), len(c.text)):]) }}
		if got := ShapeAt(text, c.at, true); got != c.want {
			t.Errorf("%x at %d: shape %+v, want %+v", c.text, c.at, got, c.want)
		}
	}
}
