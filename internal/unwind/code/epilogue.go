package code

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// maxEpilogueDistance bounds the instructions read in search of a return.
	maxEpilogueDistance = 512
	maxAdjustment       = 1 << 20
	amd64Word           = 8
)

// Epilogue finds a rule on x86-64 by following the code to a return, and
// noting what happens to the stack and frame pointers on the way. It needs no
// function start. It serves _init, _fini and the compiler's start-up files,
// and the instructions at which a frame pointer is not yet or no longer set.
type Epilogue struct{ Text }

// value is what a register holds on a path, in terms of the registers at its start.
type value struct {
	base   x86asm.Reg // RSP or RBP; zero if the value is unknown
	offset int32
	loaded bool // it is the word at that address
}

type path struct {
	at     addr.File
	sp, fp value
	// pushedFP was pushed at pushedAt on this path, so the stack does not hold it yet.
	pushedFP, pushedAt value
	// callSP is the stack pointer at the path's last call.
	callSP value
}

// Row implements rule.Source.
func (e Epilogue) Row(at rule.Place, row *rule.Row) error {
	if e.Arch != arch.AMD64 {
		return rule.ErrNotCovered
	}
	start := path{at: at.Addr, sp: value{base: x86asm.RSP}, fp: value{base: x86asm.RBP}}
	if at.InCall {
		start.at, start.callSP = at.Addr+1, start.sp
	}
	seen := map[addr.File]bool{}
	// A call may never return, so paths that pass one wait for those that do not.
	for pending := []path{start}; len(pending) > 0; pending = pending[1:] {
		for p := pending[0]; !seen[p.at] && len(seen) < maxEpilogueDistance; {
			seen[p.at] = true
			in, x := e.DecodeX86(p.at)
			if in.Flow == Returns || in.Flow == JumpIndirect && isTailCall(&x) {
				if p.describe(row) {
					return nil
				}
				break
			}
			p.at += in.Size
			if in.Flow == Call || in.Flow == CallIndirect {
				p.callSP = p.sp
				pending = append(pending, p)
				break
			}
			if in.Flow == Undecoded || in.Flow == Traps || in.Flow == JumpIndirect || !p.execute(&x) {
				break
			}
			switch in.Flow {
			case Jump:
				p.at = in.Target
			case Branch:
				taken := p
				taken.at = in.Target
				pending = append(pending, taken)
			}
		}
	}
	return rule.ErrNotCovered
}

// isTailCall accepts only a jump through the GOT. One through a register may be a switch.
func isTailCall(x *x86asm.Inst) bool {
	mem, ok := x.Args[0].(x86asm.Mem)
	return ok && mem.Base == x86asm.RIP
}

// execute reports false if the path is of no more use.
func (p *path) execute(x *x86asm.Inst) bool {
	switch x.Op {
	case x86asm.PUSH, x86asm.PUSHFQ:
		p.sp = p.sp.plus(-amd64Word)
		if x.Args[0] == x86asm.RBP {
			p.pushedFP, p.pushedAt = p.fp, p.sp
		}
	case x86asm.POP, x86asm.POPFQ:
		p.pop(x.Args[0])
	case x86asm.LEAVE:
		p.sp = p.fp.plus(0)
		p.pop(x86asm.RBP)
	case x86asm.CMP, x86asm.TEST:
	case x86asm.ENTER:
		return false
	case x86asm.XCHG, x86asm.XADD:
		p.set(x.Args[0], value{})
		p.set(x.Args[1], value{})
	default:
		p.set(x.Args[0], p.result(x))
	}
	return true
}

// result is what x writes to its first operand.
func (p *path) result(x *x86asm.Inst) value {
	switch from := x.Args[1].(type) {
	case x86asm.Imm:
		if x.Op == x86asm.ADD {
			return p.get(x.Args[0]).plus(int64(from))
		}
		if x.Op == x86asm.SUB {
			return p.get(x.Args[0]).plus(-int64(from))
		}
	case x86asm.Reg:
		if x.Op == x86asm.MOV {
			return p.get(from)
		}
	case x86asm.Mem:
		if x.Op == x86asm.LEA && from.Index == 0 {
			return p.get(from.Base).plus(int64(int32(from.Disp)))
		}
	}
	return value{}
}

func (p *path) pop(to x86asm.Arg) {
	v := p.sp
	v.loaded = true
	if p.sp == p.pushedAt {
		v = p.pushedFP
	}
	p.sp = p.sp.plus(amd64Word)
	p.set(to, v)
}

func (p *path) get(reg x86asm.Arg) value {
	switch reg {
	case x86asm.RSP:
		return p.sp
	case x86asm.RBP:
		return p.fp
	}
	return value{}
}

func (p *path) set(reg x86asm.Arg, v value) {
	switch reg {
	case x86asm.RSP:
		p.sp = v.plus(0)
	case x86asm.RBP:
		p.fp = v
	case x86asm.ESP, x86asm.SP, x86asm.SPB:
		p.sp = value{}
	case x86asm.EBP, x86asm.BP, x86asm.BPB:
		p.fp = value{}
	}
}

func (v value) plus(n int64) value {
	if v.base == 0 || v.loaded || n > maxAdjustment || n < -maxAdjustment {
		return value{}
	}
	return value{base: v.base, offset: v.offset + int32(n)}
}

// describe fills in the row for a path that is about to return, if it makes sense.
func (p *path) describe(row *rule.Row) bool {
	// A path that returns without having freed any stack since a call has run
	// on into the next function: that call does not return.
	overran := p.callSP.base == p.sp.base && p.sp.offset <= p.callSP.offset
	if p.sp.base == 0 || p.sp.offset < 0 || overran {
		return false
	}
	row.SetEntry(arch.AMD64)
	row.ForgetOthers(arch.AMD64)
	row.CFA.Offset += p.sp.offset
	fp := arch.AMD64.FP()
	if p.sp.base == x86asm.RBP {
		row.CFA.Reg = fp
	}
	switch {
	case p.fp == value{base: x86asm.RBP}:
	case p.fp.loaded && p.fp.base == p.sp.base && p.fp.offset >= 0:
		row.Regs[fp] = rule.Location{How: rule.AtCFA, Offset: p.fp.offset - row.CFA.Offset}
	default:
		row.Regs[fp] = rule.Location{How: rule.Undefined}
	}
	return true
}
