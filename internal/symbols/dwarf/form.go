package dwarf

import (
	"math"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// form is how an attribute's value is stored (7.5.6).
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
)

func readForm(c *cursor.Cursor) form { return form(min(c.ULEB(), math.MaxUint16)) }

// encoding is what the sizes of forms depend on.
type encoding struct {
	unlinked             bool // see dropped
	version              uint16
	addrSize, offsetSize uint8
}

// value is an attribute as stored. For an inline string or 16 bytes of data, n is its offset in the section.
type value struct {
	form form
	n    uint64
}

// variable is the size of a form whose values differ in length.
const variable = -1

func (e encoding) sizeOf(f form) int {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return int(e.addrSize)
	case formRefAddr:
		if e.version == 2 {
			return int(e.addrSize)
		}
		return int(e.offsetSize)
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return int(e.offsetSize)
	}
	return variable
}

// read consumes one value. Blocks are passed over, since no answer needs them.
func (e encoding) read(c *cursor.Cursor, f form) value {
	if f == formIndirect {
		f = readForm(c)
	}
	v := value{form: f}
	switch f {
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.n = c.ULEB()
	case formSdata:
		v.n = uint64(c.SLEB())
	case formString:
		v.n = c.Pos()
		c.CString()
	case formBlock, formExprloc:
		c.Skip(c.ULEB())
	case formBlock1:
		c.Skip(uint64(c.U8()))
	case formBlock2:
		c.Skip(uint64(c.U16()))
	case formBlock4:
		c.Skip(uint64(c.U32()))
	case formData16:
		v.n = c.Pos()
		c.Skip(uint64(e.sizeOf(f)))
	case formFlagPresent, formImplicitConst:
	default:
		if size := e.sizeOf(f); size != variable {
			v.n = c.Uint(size)
		} else {
			c.Failf("unknown form %#x", uint16(f))
		}
	}
	return v
}

func (f form) isAddrIndex() bool {
	return f == formAddrx || f == formGNUAddrIndex || formAddrx1 <= f && f <= formAddrx4
}

// maxAddr returns the address whose bits are all set.
func (e encoding) maxAddr() uint64 { return math.MaxUint64 >> (64 - 8*e.addrSize) }

// dropped reports whether an address is one that linkers write for code that they left out: 0, 1, -1 or -2.
// In an object file the first function lies at 0.
func (e encoding) dropped(a uint64) bool { return a <= 1 && !e.unlinked || a >= e.maxAddr()-1 }
