package framedata

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	word = 4
	// maxProgram bounds a program's text, and maxExpression what one value becomes. Real ones stay under a quarter.
	maxProgram    = 1024
	maxExpression = 128
)

// The registers that matter here, by DWARF's numbers, and what else a value can count from.
const (
	ebx arch.Reg = iota + 3
	esp
	ebp
	esi
	edi
	eip
	number   // nothing
	slot     // where the return address is
	computed // the result of an expression
	lost     // what no row can express
)

var registers = map[string]arch.Reg{
	"$eax": 0, "$ecx": 1, "$edx": 2, "$ebx": ebx, "$esp": esp, "$ebp": ebp, "$esi": esi, "$edi": edi, "$eip": eip,
	// Microsoft's compiler gives these their CodeView numbers.
	"$17": 0, "$18": 1, "$19": 2, "$20": ebx, "$21": esp, "$22": ebp, "$23": esi, "$24": edi,
}

// value is base+offset or, if loaded, the word at that address.
type value struct {
	base   arch.Reg
	offset int32
	loaded bool
	expr   string // of a computed base
}

// dwarf returns the expression for v, or "" if there is none.
func (v value) dwarf() string {
	expr := []byte(v.expr)
	switch {
	case v.base < eip:
		expr = rule.RegisterExpr(v.base)
	case v.base != number && v.base != computed:
		return ""
	}
	if v.base == number || v.offset != 0 {
		if expr = binary.LittleEndian.AppendUint32(append(expr, rule.OpConst4u), uint32(v.offset)); v.base != number {
			expr = append(expr, rule.OpPlus)
		}
	}
	if v.loaded {
		expr = append(expr, rule.OpDeref)
	}
	return string(expr)
}

func compute(operations []byte, operands ...value) value {
	var expr string
	for _, v := range operands {
		part := v.dwarf()
		if expr += part; part == "" || len(expr) > maxExpression {
			return value{base: lost}
		}
	}
	return value{base: computed, expr: expr + string(operations)}
}

func combine(operator string, x, y value) value {
	if operator == "+" && x.base == number && !x.loaded {
		x, y = y, x
	}
	if y.base != number || y.loaded || operator != "+" && operator != "-" {
		return compute(rule.PostfixOperators[operator], x, y)
	}
	if x.loaded {
		x = compute(nil, x)
	}
	if operator == "-" {
		y.offset = -y.offset
	}
	x.offset += y.offset
	return x
}

// results are the caller's registers.
type results [eip + 1]value

// run evaluates the record's program, given where it is to find the return address.
func (r *Record) run(search value) (regs results, err error) {
	for reg := range regs {
		regs[reg].base = arch.Reg(reg)
	}
	// Programs see the stack pointer as it is without any arguments.
	if search.base == slot {
		regs[esp] = value{base: slot, offset: -r.depth()}
	}
	constant := func(n uint32) value { return value{base: number, offset: int32(n)} }
	variables := map[string]value{
		".raSearch": search, ".raSearchStart": search, ".cbCalleeParams": constant(0),
		".cbLocals": constant(r.Locals), ".cbSavedRegs": constant(r.SavedRegs), ".cbParams": constant(r.Params),
	}
	type operand struct {
		value
		name string
	}
	var stack []operand
	// Some compilers leave out the space after an assignment.
	for token := range strings.FieldsSeq(strings.ReplaceAll(r.Program, "=", "= ")) {
		top := len(stack) - 1
		switch {
		case token == "=" && top >= 1 && strings.HasPrefix(stack[top-1].name, "$"):
			if reg, ok := registers[stack[top-1].name]; ok {
				regs[reg] = stack[top].value
			} else {
				variables[stack[top-1].name] = stack[top].value
			}
			stack = stack[:top-1]
		case token == "^" && top >= 0:
			v := stack[top].value
			if v.loaded {
				v = compute(nil, v)
			}
			v.loaded = true
			stack[top] = operand{value: v}
		case rule.PostfixOperators[token] != nil && top >= 1:
			stack = append(stack[:top-1], operand{value: combine(token, stack[top-1].value, stack[top].value)})
		case token[0] == '$' || token[0] == '.':
			v, ok := variables[token]
			if reg, isRegister := registers[token]; isRegister {
				v = regs[reg]
			} else if !ok {
				v.base = lost
			}
			stack = append(stack, operand{v, token})
		default:
			n, err := strconv.ParseInt(token, 10, 33)
			if err != nil {
				return regs, r.malformed()
			}
			stack = append(stack, operand{value: constant(uint32(n))})
		}
	}
	if len(stack) > 0 {
		return regs, r.malformed()
	}
	return regs, nil
}

func (r *Record) malformed() error {
	const maxShown = 80
	return fmt.Errorf("the program of the record at %#x leads to no caller: %q", uint32(r.Start), r.Program[:min(len(r.Program), maxShown)])
}

// depth is how far the return address is above the stack pointer, by the record's sizes.
func (r *Record) depth() int32 { return int32(min(uint64(r.Locals)+uint64(r.SavedRegs), unbounded)) }

// row is what the record says, taken at its word.
func (r *Record) row(row *rule.Row) error {
	switch {
	case r.Kind == Standard:
		row.SetFramePointer(arch.I386)
		return nil
	case r.Kind == FPO:
		r.fpoRow(row)
		return nil
	case len(r.Program) > maxProgram:
		return r.malformed()
	}
	regs, err := r.run(value{base: slot})
	if err == nil && regs[eip].base == slot && strings.Contains(r.Program, "@") {
		// Alignment leaves a gap of unknown size. The register that was saved first points across it.
		if i := slices.Index(regs[:], value{base: slot, offset: -word, loaded: true}); i >= 0 {
			regs, err = r.run(value{base: arch.Reg(i), offset: word})
		}
	}
	if err != nil {
		return err
	}
	cfa := regs[esp]
	*row = rule.Row{Return: eip}
	switch {
	case !cfa.loaded && cfa.base == slot:
		row.CFA = rule.Location{How: rule.InRegister, Reg: esp, Offset: r.depth() + cfa.offset}
	case !cfa.loaded && cfa.base < eip:
		row.CFA = rule.Location{How: rule.InRegister, Reg: cfa.base, Offset: cfa.offset}
	case cfa.dwarf() != "":
		row.CFA = rule.Location{How: rule.IsExpression, Expr: []byte(cfa.dwarf())}
	}
	for reg, v := range regs {
		if arch.Reg(reg) != esp && v != (value{base: arch.Reg(reg)}) {
			row.Regs[reg] = v.location(cfa)
		}
	}
	if ra := row.Regs[eip].How; row.CFA.How == rule.Same || ra == rule.Same || ra == rule.Undefined {
		return r.malformed()
	}
	return nil
}

func (v value) location(cfa value) rule.Location {
	address := v
	address.loaded = false
	switch fromCFA := v.base == cfa.base && v.expr == cfa.expr && !cfa.loaded; {
	case fromCFA && v.loaded:
		return rule.Location{How: rule.AtCFA, Offset: v.offset - cfa.offset}
	case fromCFA:
		return rule.Location{How: rule.IsCFA, Offset: v.offset - cfa.offset}
	case v.dwarf() == "":
		return rule.Location{How: rule.Undefined}
	case v.loaded:
		return rule.Location{How: rule.AtExpression, Expr: []byte(address.dwarf())}
	}
	return rule.Location{How: rule.IsExpression, Expr: []byte(v.dwarf())}
}

// fpoRow follows the compilers that wrote such records: the locals first, then those of ebx, ebp, esi and edi that are used.
func (r *Record) fpoRow(row *rule.Row) {
	row.SetEntry(arch.I386)
	row.CFA.Offset += r.depth()
	if r.SavedRegs > 0 {
		row.ForgetOthers(arch.I386)
	}
	switch locals := r.depth() - int32(r.SavedRegs); {
	case !r.UsesEBP:
	case r.SavedRegs == word:
		row.Regs[ebp] = rule.Location{How: rule.AtCFA, Offset: -locals - 2*word}
	case r.SavedRegs == 4*word:
		row.Regs[ebp] = rule.Location{How: rule.AtCFA, Offset: -locals - 3*word}
	default:
		row.Regs[ebp].How = rule.Undefined
	}
}
