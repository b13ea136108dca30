package unwind

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv"
)

// Chromium ships V8's built-in functions with neither tables nor symbols. Node
// has the symbols, and running forward from each gives the truth about its frames.
func TestAnalysisKnowsV8Builtins(t *testing.T) {
	testenv.Slow(t)
	file, err := object.Open(testenv.V8(t))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	names := map[addr.File]string{}
	for index, s := range file.Symbols().Code() {
		if name, _ := file.Symbols().Name(index); strings.HasPrefix(name, "Builtins_") {
			names[s.Addr] = name
		}
	}
	m, starts := NewModule(Binary{Arch: arch.AMD64, BytesAt: file.BytesAt}), slices.Sorted(maps.Keys(names))
	var all, known, wrong int
	for i := 0; i+1 < len(starts); i++ {
		truth := framesFrom(m.text, starts[i], starts[i+1])
		for n, a := range slices.Sorted(maps.Keys(truth)) {
			if (n+i)%97 != 0 {
				continue
			}
			at := rule.Place{Addr: a}
			if in, _ := m.text.DecodeX86(a); in.Flow == insn.Call || in.Flow == insn.CallIndirect {
				at = rule.Place{Addr: a + in.Size - 1, InCall: true}
			}
			var row rule.Row
			all++
			if _, ok := m.row(at, &row, false); !ok {
				continue
			}
			if known++; !truth[a].fits(row.Rule(arch.AMD64)) {
				wrong++
				t.Logf("%s+%#x: %s; want %+v", names[starts[i]], uint64(a-starts[i]), row.Text(arch.AMD64), truth[a])
			}
		}
	}
	if t.Logf("of %d places, %d are known and %d wrong", all, known, wrong); all == 0 || known < all*95/100 || wrong > all/500 {
		t.Error("want 95% known, and at most 0.2% wrong")
	}
}

// trueFrame is the state of a frame before an instruction.
type trueFrame struct {
	framed bool
	pushed int32 // bytes on top of the return address; negative if that is not known
}

func (f trueFrame) fits(r rule.Rule) bool {
	if r.Kind == rule.FromFP {
		return f.framed && r == rule.Rule{Kind: rule.FromFP, CFAOffset: 16, RASlot: -8, FPSlot: -16}
	}
	return r.Kind == rule.FromSP && f.pushed >= 0 && r.CFAOffset+int32(r.RASlot) == f.pushed && (!f.framed || r.FPSlot == -16)
}

// framesFrom follows a function for as long as its return address stays where the call put it.
func framesFrom(text insn.Text, start, end addr.File) map[addr.File]trueFrame {
	frames := map[addr.File]trueFrame{}
	var visit func(a addr.File, f trueFrame)
	visit = func(a addr.File, f trueFrame) {
		in, x := text.DecodeX86(a)
		if _, seen := frames[a]; seen || a < start || a >= end || !f.framed && f.pushed < 0 || in.Flow == insn.Undecoded || in.Flow == insn.Traps {
			return
		}
		frames[a] = f
		to, from := x.Args[0], x.Args[1]
		amount, constant := from.(x86asm.Imm)
		slot, _ := to.(x86asm.Mem)
		const unknown = -1 << 30
		switch {
		case x.Op == x86asm.MOV && to == x86asm.RBP && from == x86asm.RSP && f.pushed == 8:
			f.framed = true
		case f.framed && (x.Op == x86asm.LEAVE || x.Op == x86asm.POP && to == x86asm.RBP):
			f = trueFrame{}
		case to == x86asm.RBP && x.Op != x86asm.PUSH, x.Op == x86asm.LEAVE, !f.framed && slot.Base == x86asm.RSP && x.Op == x86asm.MOV:
			return
		case x.Op == x86asm.MOV && to == x86asm.RSP && from == x86asm.RBP && f.framed:
			f.pushed = 8
		case x.Op == x86asm.PUSH && !f.framed && slot.Base == x86asm.RSP: // which may copy the return address
			return
		case x.Op == x86asm.PUSH:
			f.pushed += 8
		case x.Op == x86asm.POP:
			f.pushed -= 8
		case x.Op == x86asm.SUB && to == x86asm.RSP && constant:
			f.pushed += int32(amount)
		case x.Op == x86asm.ADD && to == x86asm.RSP && constant:
			f.pushed -= int32(amount)
		case x.Op == x86asm.CALL, to == x86asm.RSP && x.Op != x86asm.CMP && x.Op != x86asm.TEST:
			f.pushed = unknown
		}
		if in.Flow == insn.Branch || in.Flow == insn.Jump {
			visit(in.Target, f)
		}
		if in.Flow != insn.Jump && in.Flow != insn.JumpIndirect && in.Flow != insn.Returns {
			visit(a+in.Size, f)
		}
	}
	visit(start, trueFrame{})
	return frames
}
