package rule

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// The operations that call frame information may use (DWARF 5, 2.5.1 and 6.4.2).
const (
	OpDeref      = 0x06
	OpConst1u    = 0x08 // up to OpConst8s, unsigned and signed take turns
	OpConst4u    = 0x0c
	OpConst4s    = 0x0d
	OpConst8u    = 0x0e
	OpConst8s    = 0x0f
	OpConstu     = 0x10
	OpConsts     = 0x11
	OpDup        = 0x12
	OpDrop       = 0x13
	OpOver       = 0x14
	OpPick       = 0x15
	OpSwap       = 0x16
	OpRot        = 0x17
	OpAbs        = 0x19
	OpAnd        = 0x1a
	OpDiv        = 0x1b
	OpMinus      = 0x1c
	OpMod        = 0x1d
	OpMul        = 0x1e
	OpNeg        = 0x1f
	OpNot        = 0x20
	OpOr         = 0x21
	OpPlus       = 0x22
	OpPlusUconst = 0x23
	OpShl        = 0x24
	OpShr        = 0x25
	OpShra       = 0x26
	OpXor        = 0x27
	OpBra        = 0x28
	OpEq         = 0x29
	OpGe         = 0x2a
	OpGt         = 0x2b
	OpLe         = 0x2c
	OpLt         = 0x2d
	OpNe         = 0x2e
	OpSkip       = 0x2f
	OpLit0       = 0x30
	OpLit31      = 0x4f
	OpBreg0      = 0x70
	OpBreg31     = 0x8f
	OpBregx      = 0x92
	OpDerefSize  = 0x94
	OpNop        = 0x96
)

// PostfixOperators holds the operations for each binary operator of a PDB's and Breakpad's programs.
var PostfixOperators = map[string][]byte{
	"+": {OpPlus}, "-": {OpMinus}, "*": {OpMul}, "/": {OpDiv}, "%": {OpMod},
	"@": {OpNeg, OpAnd}, // rounds down to a multiple of a power of two
}

// RegisterExpr returns the expression for a register's value.
func RegisterExpr(reg arch.Reg) []byte { return []byte{OpBreg0 + byte(reg), 0} }

// AppendPlus makes an expression add n to its result.
func AppendPlus(expr []byte, n int32) []byte {
	return append(binary.LittleEndian.AppendUint32(append(expr, OpConst4s), uint32(n)), OpPlus)
}

// ReadConstant returns the number that op pushes. For any other operation it reads nothing, and reports false.
func ReadConstant(op uint8, c *cursor.Cursor) (int64, bool) {
	switch {
	case op >= OpLit0 && op <= OpLit31:
		return int64(op - OpLit0), true
	case op == OpConstu:
		return int64(c.ULEB()), true
	case op == OpConsts:
		return c.SLEB(), true
	case op >= OpConst1u && op <= OpConst8s:
		size := 1 << ((op - OpConst1u) / 2)
		n, unused := int64(c.Uint(size)), 64-8*size
		if op&1 != 0 {
			n = n << unused >> unused
		}
		return n, true
	}
	return 0, false
}
