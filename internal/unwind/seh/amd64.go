package seh

import (
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// The operations of UNWIND_CODE (Microsoft, "x64 exception handling").
const (
	pushNonvolatile = iota
	allocLarge
	allocSmall
	setFrameRegister
	saveNonvolatile
	saveNonvolatileFar
	epilogue // in version 1: saves half of an XMM register
	spare    // in version 1: the same, far
	saveXMM
	saveXMMFar
	pushMachineFrame
)

// maxChain is how many entries Windows itself follows.
const maxChain = 32

// unwindInfo is an UNWIND_INFO.
type unwindInfo struct {
	version      uint8
	prologueSize uint32
	frameBase    place // the stack pointer when the frame register was set, if hasFrame
	hasFrame     bool
	codes        cursor.Cursor
	chained      bool
	parent       entry
}

func readAMD64Entry(c *cursor.Cursor) entry {
	start, end := c.U32(), c.U32()
	return entry{start: addr.Rel(start), size: end - min(start, end), data: c.U32()}
}

func (t *Table) readInfo(e entry) (info unwindInfo, err error) {
	const indirect, chainFlag = 1, 4 << 3
	c := t.at(e.data &^ indirect)
	if e.data&indirect != 0 { // it shares all of another entry's data
		info.chained, info.parent = true, readAMD64Entry(&c)
		return info, e.blame(c.Err())
	}
	head := c.U8()
	info.version, info.chained, info.prologueSize = head&7, head&chainFlag != 0, uint32(c.U8())
	count, frame := uint64(c.U8()), c.U8()
	info.hasFrame, info.frameBase = frame&15 != 0, place{insn.AMD64Register(frame & 15), -16 * int64(frame>>4)}
	if info.version != 1 && info.version != 2 {
		c.Failf("unwind data of version %d", info.version)
	}
	info.codes = c.Sub(2 * count)
	if info.chained {
		c.Skip(2 * (count & 1))
		info.parent = readAMD64Entry(&c)
	}
	return info, e.blame(c.Err())
}

func (e entry) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("function at RVA %v: %w", e.start, err)
}

// primary returns the start of the function of which e is a part.
func (t *Table) primary(e entry) addr.Rel {
	for range maxChain {
		info, err := t.readInfo(e)
		if err != nil || !info.chained {
			break
		}
		e = info.parent
	}
	return e.start
}

// undoAMD64 undoes as much of the prologue as has run at an offset, and all of the prologues that e is chained to.
func (t *Table) undoAMD64(e entry, offset uint32, f *frame) error {
	const whole = 1 << 8 // more than any code's offset
	saves := f.sp
	for range maxChain {
		info, err := t.readInfo(e)
		if err != nil {
			return err
		}
		if offset >= info.prologueSize {
			offset = whole
		}
		if info.hasFrame && (info.chained || info.setsFrameBy(offset)) {
			saves = info.frameBase
		}
		if err := info.undo(offset, saves, f); err != nil || !info.chained {
			return e.blame(err)
		}
		e, offset = info.parent, whole
	}
	return e.blame(fmt.Errorf("more than %d entries are chained", maxChain))
}

// unwindCode is one operation, which is complete at an offset in the function.
type unwindCode struct {
	end      uint32
	op, info uint8
	bytes    int64 // a size or an offset
}

func (u *unwindInfo) next(c *cursor.Cursor) unwindCode {
	end, b := c.U8(), c.U8()
	code := unwindCode{end: uint32(end), op: b & 15, info: b >> 4}
	switch op := code.op; {
	case op == allocSmall:
		code.bytes = 8 + 8*int64(code.info)
	case op == allocLarge && code.info == 0, op == saveNonvolatile, op == saveXMM, op == epilogue && u.version == 1:
		code.bytes = 8 * int64(c.U16())
	case op == allocLarge, op == saveNonvolatileFar, op == saveXMMFar, op == spare:
		code.bytes = int64(c.U32())
	case op > pushMachineFrame:
		c.Failf("unknown unwind code %d", op)
	}
	return code
}

func (u *unwindInfo) setsFrameBy(offset uint32) bool {
	for c := u.codes; c.Len() > 0; {
		if code := u.next(&c); code.op == setFrameRegister {
			return code.end <= offset
		}
	}
	return false
}

// undo runs the codes that are complete at an offset. Those that save by a move count from saves.
func (u *unwindInfo) undo(offset uint32, saves place, f *frame) error {
	c := u.codes
	for c.Len() > 0 {
		next := u.next(&c)
		if next.end > offset {
			continue
		}
		switch next.op {
		case pushNonvolatile:
			f.pop(insn.AMD64Register(next.info))
		case allocSmall, allocLarge:
			f.sp.offset += next.bytes
		case setFrameRegister:
			if !u.hasFrame {
				c.Failf("a frame register is set, but not named")
			}
			f.resumeAt(u.frameBase)
		case saveNonvolatile, saveNonvolatileFar:
			if reg := insn.AMD64Register(next.info); reg != f.arch.SP() {
				f.save(reg, saves.plus(next.bytes))
			}
		case pushMachineFrame:
			errorCode := 8 * int64(next.info&1)
			f.interrupt(errorCode, errorCode+24) // cs and rflags lie between
		}
	}
	return c.Err()
}

// pop takes a word off the stack. Compilers push and pop a scratch register just to move the stack pointer.
func (f *frame) pop(reg arch.Reg) {
	if insn.WindowsPreserved&(1<<reg) != 0 {
		f.save(reg, f.sp)
	}
	f.sp.offset += 8
}
