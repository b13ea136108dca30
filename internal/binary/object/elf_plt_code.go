package object

import (
	"math/bits"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// stubDecoder recognises a PLT entry at the start of c, whose address is at.
// It returns the GOT slot that the entry jumps through and its size, or a size of 0.
type stubDecoder func(c cursor.Cursor, at addr.File) (slot addr.File, size uint64)

// accept consumes code if it comes next.
func accept(c *cursor.Cursor, code string) bool {
	if ahead := *c; ahead.Len() < uint64(len(code)) || string(ahead.Bytes(uint64(len(code)))) != code {
		return false
	}
	c.Skip(uint64(len(code)))
	return true
}

const x86EntrySize = 16

func decodeAMD64Stub(c cursor.Cursor, at addr.File) (addr.File, uint64) {
	accept(&c, endbr64)
	if accept(&c, "\x41\xbb") { // mold: mov $index, %r11d
		c.Skip(4)
	}
	accept(&c, "\xf2")           // bnd
	if !accept(&c, "\xff\x25") { // jmp *disp(%rip)
		return 0, 0
	}
	disp := int32(c.U32())
	return at + addr.File(c.Pos()) + addr.File(disp), x86StubSize(c)
}

func i386StubDecoder(ebx addr.File) stubDecoder {
	return func(c cursor.Cursor, _ addr.File) (addr.File, uint64) {
		accept(&c, endbr32)
		if accept(&c, "\xb9") { // mold: mov $offset, %ecx
			c.Skip(4)
		}
		var slot uint32
		switch {
		case accept(&c, "\xff\x25"): // jmp *slot
			slot = c.U32()
		case accept(&c, "\xff\xa3"): // jmp *disp(%ebx)
			slot = uint32(ebx) + c.U32()
		default:
			return 0, 0
		}
		return addr.File(slot), x86StubSize(c)
	}
}

// x86StubSize tells the two sizes apart by what follows the jump.
func x86StubSize(c cursor.Cursor) uint64 {
	const shortEntrySize = 8
	switch {
	case c.Err() != nil:
		return 0
	case c.Pos() <= shortEntrySize && !accept(&c, "\x68"): // no push for lazy binding
		return shortEntrySize
	}
	return x86EntrySize
}

// readARM64Slot reads "adrp x16, page; ldr xN, [x16, #offset]", which is at an address, and returns what it loads from.
func readARM64Slot(c *cursor.Cursor, at addr.File, n uint32) (slot addr.File, ok bool) {
	adrp, ldr := c.U32(), c.U32()
	pages := int32((adrp>>5&0x7ffff)<<2|adrp>>29&3) << 11 >> 11
	return at&^0xfff + addr.File(pages)<<12 + addr.File(ldr>>10&0xfff)*8, adrp&0x9f00001f == 0x90000010 && ldr&0xffc003ff == 0xf9400200|n
}

func decodeARM64Stub(c cursor.Cursor, at addr.File) (addr.File, uint64) {
	accept(&c, btiC)
	slot, ok := readARM64Slot(&c, at+addr.File(c.Pos()), 17)
	if !ok {
		return 0, 0
	}
	// An add and an autia1716 may come before the jump.
	for range 3 {
		if c.U32() == 0xd61f0220 { // br x17
			return slot, c.Pos()
		}
	}
	return 0, 0
}

func decodeARMStub(c cursor.Cursor, at addr.File) (addr.File, uint64) {
	if accept(&c, "\x78\x47") { // bx pc, for callers in Thumb code
		c.Skip(2)
	}
	ip := uint32(at) + uint32(c.Pos()) + 8 // what pc reads as
	op := c.U32()
	if op == 0xe59fc004 { // ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; .word distance
		add, jump, distance := c.U32(), c.U32(), c.U32()
		if add != 0xe08cc00f || jump != 0xe59cf000 || c.Err() != nil {
			return 0, 0
		}
		return addr.File(ip + 4 + distance), c.Pos()
	}
	if op>>12 != 0xe28fc { // add ip, pc, #n
		return 0, 0
	}
	for range 3 {
		ip += bits.RotateLeft32(op&0xff, -2*int(op>>8&0xf))
		if op = c.U32(); op>>12 != 0xe28cc { // add ip, ip, #n
			break
		}
	}
	if op>>12 != 0xe5bcf { // ldr pc, [ip, #n]!
		return 0, 0
	}
	return addr.File(ip + op&0xfff), c.Pos()
}
