package unwind_test

import (
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv/foreign"
)

func TestRuleForBodyOnly(t *testing.T) {
	// The same frame of 24 bytes, as Breakpad writes it, as Mozilla does, and with its prologue.
	file, err := breakpad.Parse([]byte(`MODULE windows x86_64 0123456789ABCDEF0123456789ABCDEF1 a.pdb
STACK CFI INIT 1000 100 .cfa: $rsp .ra: .cfa 8 - ^
STACK CFI 1000 .cfa: $rsp 24 +
STACK CFI INIT 2000 100 .cfa: $rsp 24 + .ra: .cfa 8 - ^
STACK CFI INIT 3000 100 .cfa: $rsp 8 + .ra: .cfa 8 - ^
STACK CFI 3004 .cfa: $rsp 24 +
`))
	if err != nil {
		t.Fatal(err)
	}
	space := &fakeSpace{version: 1, regions: []*unwind.Region{{Start: 0x1000, End: 0x4000, StartsThreads: true, Module: unwind.NewModule(unwind.Binary{
		Arch: arch.AMD64, System: arch.Windows, NoCode: true,
		BytesAt:  func(addr.File) []byte { return nil },
		Breakpad: func() rule.Table { return file.Rules(0) },
	})}}}
	const one, other = 0x1050, 0x2050
	for _, tc := range []struct {
		name  string
		pc    uint64
		stack []uint64
		want  []unwind.Method // of the callers
		end   unwind.End
	}{
		{"prologue", 0x1000, []uint64{one, 0, other}, []unwind.Method{unwind.StackSearch}, unwind.LeftStack},
		{"epilogue", 0x20fe, []uint64{0, one, other}, []unwind.Method{unwind.StackSearch}, unwind.LeftStack},
		{"a zero that ends nothing", 0x1000, []uint64{one, 0, 0}, nil, unwind.BadReturnAddress},
		{"body", 0x1020, []uint64{1, 2, one, other, 0, other}, []unwind.Method{unwind.Breakpad, unwind.Breakpad}, unwind.LeftStack},
		{"exact rules", 0x3020, []uint64{one, 0, other}, []unwind.Method{unwind.Breakpad}, unwind.LeftStack},
	} {
		walker := unwind.NewWalker()
		walker.SetSystem(arch.Windows)
		frames, end := walker.Walk(space, arch.AMD64, regsAt(arch.AMD64, tc.pc, nil), stackOf(arch.AMD64, tc.stack...), nil)
		var got []unwind.Method
		for _, f := range frames[1:] {
			got = append(got, f.Method)
		}
		if !slices.Equal(got, tc.want) || end != tc.end {
			t.Errorf("%s: got %v (%v), want %v (%v)", tc.name, got, end, tc.want, tc.end)
		}
	}
}

func TestConfirmedStopsAtACallOfAnotherFunction(t *testing.T) {
	p := assembleLibrary(t, foreign.WindowsAMD64, "a.dll", `
	.seh_proc waits
waits:	push %rax; .seh_stackalloc 8; .seh_endprologue
inWaits: pop %rax; ret; .seh_endproc
works:	ret
	.seh_proc loop
loop:	push %rax; .seh_stackalloc 8; .seh_endprologue; call waits
waited:	call works
worked:	nop; int3; .seh_endproc
`)
	for label, want := range map[string]int{"waited": 2, "worked": 1} {
		walker := unwind.NewWalker()
		frames, _ := walker.Walk(p, arch.AMD64, regsAt(arch.AMD64, p.at["inWaits"], nil), stackOf(arch.AMD64, 0, p.at[label]), nil)
		if got := walker.Confirmed(frames); len(frames) != 2 || got != want {
			t.Errorf("returning to %s: %d of %d frames are confirmed, want %d of 2", label, got, len(frames), want)
		}
	}
}
