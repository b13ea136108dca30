package compact

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxSteps bounds the instructions read to judge one address.
const maxSteps = 4096

// holds reports whether a row that describes a function's body is true at a place. An entry may
// span many functions, and a prologue need not come first, so only the code ahead can tell.
func (t *Table) holds(e entry, at rule.Place, row *rule.Row) bool {
	a := t.text.Arch
	if row.Signal || row.CFA.How != rule.InRegister || row.CFA.Reg != a.SP() && row.CFA.Reg != a.FP() ||
		row.Regs[row.Return].How == rule.Undefined {
		return true // written by hand, for this very instruction
	}
	b := body{Text: t.text, entry: e, framed: row.CFA.Reg == a.FP(), inLink: row.Regs[row.Return].How == rule.Same, size: int64(row.CFA.Offset)}
	if a == arch.AMD64 {
		b.size -= word
	}
	if at.InCall {
		return b.hasCallReturningTo(at.Addr + 1)
	}
	return b.contains(at.Addr)
}

// body is the part of a function in which its whole frame stands.
type body struct {
	insn.Text
	entry
	framed bool  // the row goes by the frame pointer
	inLink bool  // the row takes the return address from arm64's link register
	size   int64 // if not framed: how far the stack pointer is below where it was on entry
}

// hasCallReturningTo tells the body's calls from those that a function makes without its frame: of a
// stack probe, and of code that arm64's outliner has moved.
func (b *body) hasCallReturningTo(a addr.File) bool {
	next := effectAt(b.Text, a)
	return !b.inLink && !next.restoresLinkAlone && (b.framed || !next.followsProbe)
}

// path is a way through the code, and what it has taken off the stack.
type path struct {
	at     addr.File
	popped int64
}

// contains looks for a way from a to a call or through an epilogue, on which no frame is being built.
func (b *body) contains(a addr.File) bool {
	seen := map[addr.File]bool{}
	for paths := []path{{at: a}}; len(paths) > 0 && len(seen) < maxSteps; {
		p := paths[len(paths)-1]
		if paths = paths[:len(paths)-1]; seen[p.at] {
			continue
		}
		seen[p.at] = true
		var in effect // outside the entry, as after a tail call, it is Undecoded
		if b.start <= p.at && p.at < b.end {
			in = effectAt(b.Text, p.at)
		}
		if inside, decided := b.judge(&in, p); decided {
			return inside
		}
		if !b.framed {
			p.popped += in.pops
		}
		if in.Flow == insn.Jump || in.Flow == insn.Branch {
			paths = append(paths, path{in.Target, p.popped})
		}
		if in.Flow == insn.Next || in.Flow == insn.Branch {
			paths = append(paths, path{p.at + in.Size, p.popped})
		}
	}
	return false
}

func (b *body) judge(in *effect, p path) (inside, decided bool) {
	switch {
	case in.IsCall():
		return p.popped == 0 && b.hasCallReturningTo(p.at+in.Size), true
	case in.restoresLinkAlone:
		return false, true
	case b.framed:
		return in.restoresFP, in.restoresFP || in.setsFP || in.Flow == insn.Returns
	case in.pops < 0, in.setsSP, in.saves, p.popped > b.size:
		return false, true
	case in.Flow == insn.Next, in.Flow == insn.Branch, in.Flow == insn.Jump:
		return false, false
	}
	whole := p.popped == b.size
	return whole, whole || in.Flow == insn.Returns
}
