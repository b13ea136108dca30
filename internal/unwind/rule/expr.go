package rule

import "github.com/skink-profiler/skink/internal/cursor"

const (
	maxOperands   = 64
	maxOperations = 1000 // expressions can loop
)

// The operations that call frame information may use (DWARF 5, 2.5.1 and 6.4.2).
const (
	opDeref      = 0x06
	opConst1u    = 0x08 // then 1s, 2u, 2s, 4u, 4s, 8u
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRot        = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBra        = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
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
	case op >= opLit0 && op <= opLit31:
		s.push(uint64(op - opLit0))
	case op >= opBreg0 && op <= opBreg31:
		s.pushResult(f.offsetFrom(uint64(op-opBreg0), c.SLEB()))
	case op == opBregx:
		s.pushResult(f.offsetFrom(c.ULEB(), c.SLEB()))
	case op >= opConst1u && op <= opConst8s:
		size := 1 << ((op - opConst1u) / 2)
		v := c.Uint(size)
		if unused := 64 - 8*size; op&1 != 0 {
			v = uint64(int64(v) << unused >> unused)
		}
		s.push(v)
	case op == opConstu:
		s.push(c.ULEB())
	case op == opConsts:
		s.push(uint64(c.SLEB()))
	case op == opDeref:
		s.pushResult(f.load(s.pop(), f.arch.PtrSize()))
	case op == opDerefSize:
		if size := int(c.U8()); size >= 1 && size <= f.arch.PtrSize() {
			s.pushResult(f.load(s.pop(), size))
		} else {
			s.fail(ErrMalformed)
		}
	case op == opSkip, op == opBra:
		if distance := int16(c.U16()); op == opSkip || s.pop() != 0 {
			c.SeekTo(c.Pos() + uint64(distance))
		}
	case op == opPick:
		s.push(s.peek(int(c.U8())))
	case op == opPlusUconst:
		s.push(s.pop() + c.ULEB())
	default:
		f.operateOnStack(s, op)
	}
}

func (f *frame) operateOnStack(s *operands, op uint8) {
	switch op {
	case opNop:
	case opDup:
		s.push(s.peek(0))
	case opOver:
		s.push(s.peek(1))
	case opDrop:
		s.pop()
	case opSwap:
		top, second := s.pop(), s.pop()
		s.push(top)
		s.push(second)
	case opRot:
		top, second, third := s.pop(), s.pop(), s.pop()
		s.push(top)
		s.push(third)
		s.push(second)
	case opAbs:
		v := f.signed(s.pop())
		s.push(uint64(max(v, -v)))
	case opNeg:
		s.push(-s.pop())
	case opNot:
		s.push(^s.pop())
	default:
		right, left := s.pop(), s.pop()
		s.pushResult(f.combine(op, left, right))
	}
}

func (f *frame) combine(op uint8, x, y uint64) (uint64, error) {
	switch op {
	case opAnd:
		return x & y, nil
	case opOr:
		return x | y, nil
	case opXor:
		return x ^ y, nil
	case opPlus:
		return x + y, nil
	case opMinus:
		return x - y, nil
	case opMul:
		return x * y, nil
	case opDiv:
		if y != 0 {
			return uint64(f.signed(x) / f.signed(y)), nil
		}
	case opMod:
		if y != 0 {
			return x % y, nil
		}
	case opShl:
		return x << y, nil
	case opShr:
		return x >> y, nil
	case opShra:
		return uint64(f.signed(x) >> y), nil
	case opEq:
		return truth(x == y), nil
	case opNe:
		return truth(x != y), nil
	case opGe:
		return truth(f.signed(x) >= f.signed(y)), nil
	case opGt:
		return truth(f.signed(x) > f.signed(y)), nil
	case opLe:
		return truth(f.signed(x) <= f.signed(y)), nil
	case opLt:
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
