package cfi

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Pointer encodings (Linux Standard Base, Core, 10.5.1): a format, and what the value counts from.
const (
	encodingWord   = 0x00
	encodingULEB   = 0x01
	encodingUData2 = 0x02
	encodingUData4 = 0x03
	encodingUData8 = 0x04
	encodingSLEB   = 0x09
	encodingSData2 = 0x0a
	encodingSData4 = 0x0b
	encodingSData8 = 0x0c
	formatMask     = 0x0f

	encodingAbsolute = 0x00
	encodingPCRel    = 0x10
	encodingDataRel  = 0x30
	encodingOmit     = 0xff
)

func readNumber(c *cursor.Cursor, encoding uint8, word int) uint64 {
	switch encoding & formatMask {
	case encodingWord:
		return c.Uint(word)
	case encodingULEB:
		return c.ULEB()
	case encodingUData2:
		return uint64(c.U16())
	case encodingUData4:
		return uint64(c.U32())
	case encodingUData8, encodingSData8:
		return c.U64()
	case encodingSLEB:
		return uint64(c.SLEB())
	case encodingSData2:
		return uint64(int16(c.U16()))
	case encodingSData4:
		return uint64(int32(c.U32()))
	}
	c.Failf("pointer encoding %#x", encoding)
	return 0
}

// readPointer reads an address from the section that is loaded at section.
func readPointer(c *cursor.Cursor, encoding uint8, word int, section addr.File) addr.File {
	var base addr.File
	switch encoding &^ formatMask {
	case encodingAbsolute:
	case encodingPCRel:
		base = section + addr.File(c.Pos())
	default:
		c.Failf("pointer encoding %#x", encoding)
	}
	a := base + addr.File(readNumber(c, encoding, word))
	if word == 4 {
		return addr.File(uint32(a))
	}
	return a
}
