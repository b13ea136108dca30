package rule

import "github.com/skink-profiler/skink/internal/base/cursor"

const (
	maxOperands   = 64
	maxOperations = 1000 // expressions can loop
)

// operands is an expression's stack. Its first failure sticks.
type operands struct {
	values [maxOperands]uint64
	n      int
	err    error
}

func (s *operands) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *operands) push(v uint64) {
	if s.n == maxOperands {
		s.fail(ErrMalformed)
		return
	}
	s.values[s.n] = v
	s.n++
}

func (s *operands) pushResult(v uint64, err error) {
	s.fail(err)
	s.push(v)
}

func (s *operands) peek(depth int) uint64 {
	if depth >= s.n {
		s.fail(ErrMalformed)
		return 0
	}
	return s.values[s.n-1-depth]
}

func (s *operands) pop() uint64 {
	v := s.peek(0)
	s.n = max(s.n-1, 0)
	return v
}

// evaluate runs a DWARF expression. That of a register starts with the CFA on its stack.
func (f *frame) evaluate(expr []byte, pushCFA bool) (uint64, error) {
	var s operands
	if pushCFA {
		s.push(f.cfa)
	}
	c := cursor.New("expression", expr)
	for done := 0; c.Len() > 0 && s.err == nil; done++ {
		if done == maxOperations {
			return 0, ErrMalformed
		}
		f.operate(&s, &c)
		if s.n > 0 {
			s.values[s.n-1] = f.wrap(s.values[s.n-1])
		}
	}
	if c.Err() != nil {
		return 0, ErrMalformed
	}
	v := s.pop()
	return v, s.err
}

func (f *frame) operate(s *operands, c *cursor.Cursor) {
	switch op := c.U8(); {
	case op >= OpBreg0 && op <= OpBreg31:
		s.pushResult(f.offsetFrom(uint64(op-OpBreg0), c.SLEB()))
	case op == OpBregx:
		s.pushResult(f.offsetFrom(c.ULEB(), c.SLEB()))
	case op == OpDeref:
		s.pushResult(f.load(s.pop(), f.arch.PtrSize()))
	case op == OpDerefSize:
		if size := int(c.U8()); size >= 1 && size <= f.arch.PtrSize() {
			s.pushResult(f.load(s.pop(), size))
		} else {
			s.fail(ErrMalformed)
		}
	case op == OpSkip, op == OpBra:
		if distance := int16(c.U16()); op == OpSkip || s.pop() != 0 {
			c.SeekTo(c.Pos() + uint64(distance))
		}
	case op == OpPick:
		s.push(s.peek(int(c.U8())))
	case op == OpPlusUconst:
		s.push(s.pop() + c.ULEB())
	default:
		if n, ok := ReadConstant(op, c); ok {
			s.push(uint64(n))
		} else {
			f.operateOnStack(s, op)
		}
	}
}

func (f *frame) operateOnStack(s *operands, op uint8) {
	switch op {
	case OpNop:
	case OpDup:
		s.push(s.peek(0))
	case OpOver:
		s.push(s.peek(1))
	case OpDrop:
		s.pop()
	case OpSwap:
		top, second := s.pop(), s.pop()
		s.push(top)
		s.push(second)
	case OpRot:
		top, second, third := s.pop(), s.pop(), s.pop()
		s.push(top)
		s.push(third)
		s.push(second)
	case OpAbs:
		v := f.signed(s.pop())
		s.push(uint64(max(v, -v)))
	case OpNeg:
		s.push(-s.pop())
	case OpNot:
		s.push(^s.pop())
	default:
		right, left := s.pop(), s.pop()
		s.pushResult(f.combine(op, left, right))
	}
}

func (f *frame) combine(op uint8, x, y uint64) (uint64, error) {
	switch op {
	case OpAnd:
		return x & y, nil
	case OpOr:
		return x | y, nil
	case OpXor:
		return x ^ y, nil
	case OpPlus:
		return x + y, nil
	case OpMinus:
		return x - y, nil
	case OpMul:
		return x * y, nil
	case OpDiv:
		if y != 0 {
			return uint64(f.signed(x) / f.signed(y)), nil
		}
	case OpMod:
		if y != 0 {
			return x % y, nil
		}
	case OpShl:
		return x << y, nil
	case OpShr:
		return x >> y, nil
	case OpShra:
		return uint64(f.signed(x) >> y), nil
	case OpEq:
		return truth(x == y), nil
	case OpNe:
		return truth(x != y), nil
	case OpGe:
		return truth(f.signed(x) >= f.signed(y)), nil
	case OpGt:
		return truth(f.signed(x) > f.signed(y)), nil
	case OpLe:
		return truth(f.signed(x) <= f.signed(y)), nil
	case OpLt:
		return truth(f.signed(x) < f.signed(y)), nil
	}
	return 0, ErrMalformed
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
