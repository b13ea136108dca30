package breakpad

import (
	"encoding/binary"
	"strconv"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxTokens bounds an expression, and so its stack. Real ones have up to a dozen.
const maxTokens = 60

// parseRule reads the postfix expression for a register or, if isCFA, for .cfa.
func parseRule(a arch.Arch, tokens [][]byte, isCFA bool) (l rule.Location, ok bool) {
	if len(tokens) == 0 || len(tokens) > maxTokens {
		return l, false
	}
	if len(tokens) == 1 && string(tokens[0]) == ".undef" {
		return rule.Location{How: rule.Undefined}, true
	}
	sum, loaded := tokens, string(tokens[len(tokens)-1]) == "^"
	if loaded {
		sum = tokens[:len(tokens)-1]
	}
	if offset, ok := offsetIn(sum); ok {
		switch fromCFA, reg := string(sum[0]) == ".cfa" && !isCFA, registerNamed(a, sum[0]); {
		case fromCFA && loaded:
			return rule.Location{How: rule.AtCFA, Offset: offset}, true
		case fromCFA:
			return rule.Location{How: rule.IsCFA, Offset: offset}, true
		case reg != arch.NoReg && !loaded:
			return rule.Location{How: rule.InRegister, Reg: reg, Offset: offset}, true
		}
	}
	if l.How = rule.IsExpression; loaded && !isCFA {
		l.How, tokens = rule.AtExpression, sum
	}
	l.Expr, ok = compile(a, tokens, isCFA)
	return l, ok
}

// offsetIn recognises "x", "x 8 +" and "x 8 -".
func offsetIn(tokens [][]byte) (int32, bool) {
	if len(tokens) != 3 {
		return 0, len(tokens) == 1
	}
	n, err := strconv.ParseInt(string(tokens[1]), 10, 32)
	if string(tokens[2]) == "-" {
		return int32(-n), err == nil
	}
	return int32(n), err == nil && string(tokens[2]) == "+"
}

// compile translates to DWARF, in which a register's expression starts with the CFA on its stack.
func compile(a arch.Arch, tokens [][]byte, isCFA bool) (expr []byte, ok bool) {
	depth := 0
	for _, token := range tokens {
		op, reg := rule.PostfixOperators[string(token)], registerNamed(a, token)
		switch {
		case op != nil && depth >= 2:
			expr, depth = append(expr, op...), depth-1
		case string(token) == "^" && depth >= 1:
			expr = append(expr, rule.OpDeref)
		case string(token) == ".cfa" && !isCFA:
			expr, depth = append(expr, rule.OpPick, byte(depth)), depth+1
		case reg != arch.NoReg:
			expr, depth = append(expr, rule.OpBregx, byte(reg), 0), depth+1
		default:
			n, err := strconv.ParseInt(string(token), 10, 64)
			if err != nil {
				return nil, false
			}
			expr, depth = binary.LittleEndian.AppendUint64(append(expr, rule.OpConst8u), uint64(n)), depth+1
		}
	}
	return expr, depth == 1
}
