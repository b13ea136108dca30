package breakpad

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const undefined = ".undef"

// preserved has a bit for each register that a callee must keep. Nobody expects the others to survive.
var preserved = [...]uint64{
	arch.AMD64: 1<<3 | 1<<6 | 0xf<<12,
	arch.I386:  1<<3 | 0x7<<5,
	arch.ARM64: 0x7ff << 19,
	arch.ARM:   0xff << 4,
}

// ruleWriter writes STACK CFI records.
type ruleWriter struct {
	arch    arch.Arch
	text    text
	written columns
}

// columns is a row's expressions. That of an unchanged register is empty.
type columns struct {
	cfa, ra string
	regs    [rule.Columns]string
}

// AddRow states the rules from an address on. A function's first row has its size, and the others 0.
// A row that the format cannot express is written as one that leads nowhere.
func (w *Writer) AddRow(at addr.Rel, size uint32, row *rule.Row) {
	r := &w.rules
	if size > 0 {
		r.written = columns{}
	}
	next, ok := r.express(row)
	if !ok {
		next = columns{undefined, undefined, r.written.regs}
	}
	if next == r.written {
		return
	}
	if size > 0 {
		r.text.word("STACK CFI INIT").hex(uint32(at)).hex(size)
	} else {
		r.text.word("STACK CFI").hex(uint32(at))
	}
	if next.cfa != r.written.cfa {
		r.text.word(".cfa:").word(next.cfa)
	}
	if next.ra != r.written.ra {
		r.text.word(".ra:").word(next.ra)
	}
	for reg, name := range registerNames[r.arch] {
		switch expression := next.regs[reg]; expression {
		case r.written.regs[reg]:
		case "":
			r.text.word(name + ":").word(name)
		default:
			r.text.word(name + ":").word(expression)
		}
	}
	r.text.end()
	r.written = next
}

func (r *ruleWriter) express(row *rule.Row) (c columns, ok bool) {
	a, names := r.arch, registerNames[r.arch]
	ra := row.Regs[row.Return]
	if ra.How == rule.Undefined {
		c.cfa, c.ra, c.regs = names[a.SP()]+" 0 +", undefined, r.written.regs
		return c, true
	}
	if row.Cloned || row.Signal != restoresAll(a, row) {
		return c, false
	}
	if ra.How == rule.Same || r.popped(row, row.Return) {
		ra = rule.Location{How: rule.InRegister, Reg: row.Return}
	}
	c.cfa, c.ra = r.postfix(row.CFA, true), r.postfix(ra, false)
	for reg := range rule.PCColumn(a) {
		switch l := row.Regs[reg]; {
		case l.How == rule.Same, reg == row.Return && !row.Signal:
		case l.How == rule.Undefined && preserved[a]&(1<<reg) == 0 && r.written.regs[reg] == "" && reg != a.SP():
		default:
			// Compilers leave a rule in force after its register is popped. So does this, but it writes no such rule anew.
			if c.regs[reg] = r.postfix(l, false); c.regs[reg] != r.written.regs[reg] && r.popped(row, reg) {
				c.regs[reg] = ""
			}
		}
	}
	return c, c.cfa != undefined && c.ra != undefined && c.ra != names[rule.PCColumn(a)] && c.regs[a.SP()] != undefined
}

func (r *ruleWriter) popped(row *rule.Row, reg arch.Reg) bool {
	return !row.Signal && row.BelowSP(r.arch, reg) && row.RedZone&(1<<reg) == 0
}

func (r *ruleWriter) postfix(l rule.Location, isCFA bool) string {
	names := registerNames[r.arch]
	switch {
	case l.How == rule.AtCFA:
		return plus(".cfa", int64(l.Offset)) + " ^"
	case l.How == rule.IsCFA:
		return plus(".cfa", int64(l.Offset))
	case l.How == rule.InRegister && int(l.Reg) < len(names):
		if l.Offset == 0 && !isCFA {
			return names[l.Reg]
		}
		return plus(names[l.Reg], int64(l.Offset))
	case l.How == rule.IsExpression, l.How == rule.AtExpression:
		text, ok := r.decompile(l.Expr, isCFA)
		if ok && l.How == rule.AtExpression {
			return text + " ^"
		} else if ok {
			return text
		}
	}
	return undefined
}

func plus(base string, offset int64) string { return base + " " + strconv.FormatInt(offset, 10) + " +" }

// pltRule recognises the CFA that linkers give a lazy PLT: sp + word, and one
// word more if pc%16 >= pushed. Postfix cannot compare, but it can divide.
func (r *ruleWriter) pltRule(expr []byte) (string, bool) {
	const pushedAt = 6
	a, word := r.arch, byte(r.arch.PtrSize())
	sp, pc := a.SP(), rule.PCColumn(a)
	if len(expr) <= pushedAt || expr[pushedAt]-rule.OpLit0 > 15 || a.LR() != arch.NoReg {
		return "", false
	}
	form := []byte{
		rule.OpBreg0 + byte(sp), word, rule.OpBreg0 + byte(pc), 0, rule.OpLit0 + 15, rule.OpAnd,
		expr[pushedAt], rule.OpGe, rule.OpLit0 + 1 + word/4, rule.OpShl, rule.OpPlus,
	}
	names := registerNames[a]
	return fmt.Sprintf("%s %d + %s 16 %% %d + 16 / %d * +", names[sp], word, names[pc], 16-(expr[pushedAt]-rule.OpLit0), word), string(expr) == string(form)
}

var exactOperators = map[uint8]string{rule.OpPlus: "+", rule.OpMinus: "-", rule.OpMul: "*"}

// decompile translates a DWARF expression that only loads, adds, subtracts and multiplies.
func (r *ruleWriter) decompile(expr []byte, isCFA bool) (string, bool) {
	if text, ok := r.pltRule(expr); ok {
		return text, true
	}
	if len(expr) > maxTokens {
		return "", false
	}
	names, stack := registerNames[r.arch], []string{".cfa"}
	if isCFA {
		stack = nil
	}
	c := cursor.New("expression", expr)
	for c.Len() > 0 {
		switch op, top := c.U8(), len(stack)-1; {
		case op >= rule.OpBreg0 && op <= rule.OpBreg31 && int(op-rule.OpBreg0) < len(names):
			stack = append(stack, plus(names[op-rule.OpBreg0], c.SLEB()))
		case op == rule.OpDeref && top >= 0:
			stack[top] += " ^"
		case op == rule.OpPlusUconst && top >= 0:
			stack[top] = plus(stack[top], int64(c.ULEB()))
		case exactOperators[op] != "" && top >= 1:
			stack = append(stack[:top-1], stack[top-1]+" "+stack[top]+" "+exactOperators[op])
		default:
			n, ok := rule.ReadConstant(op, &c)
			if !ok {
				return "", false
			}
			stack = append(stack, strconv.FormatInt(n, 10))
		}
	}
	if c.Err() != nil || len(stack) == 0 {
		return "", false
	}
	text := stack[len(stack)-1]
	return text, strings.Count(text, " ")+2 <= maxTokens
}
