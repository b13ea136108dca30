package rule

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// inverted is memory whose every word, from 0x1000 up, is the complement of its address.
type inverted struct{}

func (inverted) Uint(a addr.Runtime, size int) (uint64, bool) {
	return ^uint64(a) << (64 - 8*size) >> (64 - 8*size), a >= 0x1000
}

func testFrame(a arch.Arch) *frame {
	regs := &arch.Regs{PC: 0x40b}
	regs.Set(a.SP(), 0x2000)
	return &frame{arch: a, regs: regs, mem: inverted{}}
}

const lit = OpLit0

var expressions = []struct {
	name string
	expr []byte
	want int64
	err  error
}{
	{"bfd's PLT", []byte{OpBreg0 + 7, 8, OpBreg0 + 16, 0, lit + 15, OpAnd, lit + 11, OpGe, lit + 3, OpShl, OpPlus}, 0x2010, nil},
	{"load", []byte{OpBregx, 7, 0x78, OpDeref}, ^0x1ff8, nil},
	{"short load", []byte{OpBreg0 + 7, 1, OpDerefSize, 1}, 0xfe, nil},
	{"constants", []byte{OpConst1u, 0xff, OpConst1u + 3, 0xfe, 0xff, OpMul, OpPlusUconst, 10}, -500, nil},
	{"signed division", []byte{OpConsts, 0x79, OpConstu, 2, OpDiv}, -3, nil},
	{"shifts", []byte{lit + 16, OpNeg, lit + 2, OpShra, OpAbs, lit + 1, OpShr}, 2, nil},
	{"rotation", []byte{lit + 1, lit + 2, lit + 7, OpRot, OpMinus, OpMinus}, 8, nil},
	{"stack", []byte{lit + 9, lit + 4, OpOver, OpSwap, OpMod, OpPick, 1, OpXor, lit + 1, OpOr, lit, OpDrop, OpNot}, ^9, nil},
	{"signed comparison", []byte{lit + 1, OpNeg, lit, OpLt}, 1, nil},
	{"countdown", []byte{lit + 5, lit + 1, OpMinus, OpDup, OpBra, 0xfa, 0xff}, 0, nil},
	{"endless loop", []byte{OpSkip, 0xfd, 0xff}, 0, ErrMalformed},
	{"overflow", []byte{lit, OpSkip, 0xfc, 0xff}, 0, ErrMalformed},
	{"underflow", []byte{lit, OpPlus}, 0, ErrMalformed},
	{"division by zero", []byte{lit + 1, lit, OpDiv}, 0, ErrMalformed},
	{"cut short", []byte{OpConst8s, 1}, 0, ErrMalformed},
	{"unknown register", []byte{OpBreg0 + 3, 0}, 0, ErrRegister},
	{"unreadable", []byte{lit, OpDeref}, 0, ErrMemory},
}

func TestExpressions(t *testing.T) {
	for _, tc := range expressions {
		got, err := testFrame(arch.AMD64).evaluate(tc.expr, false)
		if !errors.Is(err, tc.err) || err == nil && int64(got) != tc.want {
			t.Errorf("%s: %#x, %v; want %#x, %v", tc.name, got, err, tc.want, tc.err)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, tc := range expressions {
		f.Add(tc.expr)
	}
	f.Fuzz(func(t *testing.T, expr []byte) {
		if v, err := testFrame(arch.I386).evaluate(expr, true); err == nil && v>>32 != 0 {
			t.Errorf("%#x is wider than a word", v)
		}
	})
}

// A walk mixes rules and rows, so they must agree.
func TestRuleAgreesWithRow(t *testing.T) {
	const sp, fp, lr = 0x2000, 0x2040, 0x777
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		a := []arch.Arch{arch.AMD64, arch.ARM64}[random.IntN(2)]
		var row Row
		row.SetEntry(a)
		row.CFA.Reg, row.CFA.Offset = []arch.Reg{a.SP(), a.FP()}[random.IntN(2)], 8*random.Int32N(8)
		row.RedZone = random.Uint64()
		for _, reg := range []arch.Reg{a.FP(), row.Return} {
			row.Regs[reg] = Location{How: []How{Same, AtCFA, AtCFA, IsCFA}[random.IntN(4)], Offset: -8 * random.Int32N(6)}
		}
		short := row.Rule(a)
		if short.Kind == Interpret {
			continue
		}
		compared++
		cfa := map[Kind]uint64{FromSP: sp, FromFP: fp}[short.Kind] + uint64(short.CFAOffset)
		from := func(slot int16, live uint64) uint64 {
			if slot == 0 {
				return live
			}
			return ^(cfa + uint64(slot))
		}
		var regs, want arch.Regs
		regs.Set(a.SP(), sp)
		regs.Set(a.FP(), fp)
		regs.Set(a.LR(), lr)
		want = regs
		want.PC = addr.Runtime(from(short.RASlot, lr))
		want.Set(a.SP(), cfa)
		want.Set(a.FP(), from(short.FPSlot, fp))
		want.Forget(a.LR())
		if err := row.Apply(a, &regs, inverted{}); err != nil || regs != want {
			t.Fatalf("%s gives %v, %v; %+v gives %v", row.Text(a), regs, err, short, want)
		}
	}
	if compared < 500 {
		t.Errorf("only %d rows had a short rule", compared)
	}
}
