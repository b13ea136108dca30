package seh

import (
	"errors"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxFrameSize keeps every offset within 32 bits.
const maxFrameSize = 1 << 30

var errUnknownSize = errors.New("the frame's size is not fixed, or is too large")

// place is an address: what a register holds now, plus an offset.
type place struct {
	base   arch.Reg
	offset int64
}

func (p place) plus(n int64) place { return place{p.base, p.offset + n} }

// frame is what undoing a prologue has shown so far.
type frame struct {
	arch  arch.Arch
	sp    place
	saved uint64 // a bit for each column that has a slot
	slots [rule.Columns]place
	// interrupted means that the caller's address is no return address.
	interrupted bool
	signed      bool
	lost        bool // the stack pointer has moved by an amount that no table states
}

func (f *frame) reset(a arch.Arch) { *f = frame{arch: a, sp: place{base: a.SP()}} }

func (f *frame) save(reg arch.Reg, at place) {
	f.saved |= 1 << reg
	f.slots[reg] = at
}

func (f *frame) has(reg arch.Reg) bool { return f.saved&(1<<reg) != 0 }

// resumeAt undoes the setting of a frame register. What was found from the stack
// pointer is restated by that register, since the function may allocate more.
func (f *frame) resumeAt(sp place) {
	for reg := range arch.Reg(rule.Columns) {
		if f.has(reg) && f.slots[reg].base == f.arch.SP() && !f.lost {
			f.slots[reg] = sp.plus(f.slots[reg].offset - f.sp.offset)
		}
	}
	f.sp, f.lost = sp, false
}

// interrupt ends the frame with a record of where the thread was, at offsets from the stack pointer.
func (f *frame) interrupt(pc, sp int64) {
	f.save(rule.PCColumn(f.arch), f.sp.plus(pc))
	f.save(f.arch.SP(), f.sp.plus(sp))
	f.interrupted = true
}

func (f *frame) describe(row *rule.Row) error {
	if f.lost || max(f.sp.offset, -f.sp.offset) > maxFrameSize {
		return errUnknownSize
	}
	row.SetEntry(f.arch)
	if pc := rule.PCColumn(f.arch); f.has(pc) {
		row.CFA.Offset, row.Return = 0, pc // no return address lies on top of the stack
	}
	row.CFA.Reg = f.sp.base
	row.CFA.Offset += int32(f.sp.offset)
	row.Signal, row.Signed = f.interrupted, f.signed
	for reg, slot := range f.slots {
		switch {
		case !f.has(arch.Reg(reg)):
		case slot.base != f.sp.base || max(slot.offset, -slot.offset) >= maxFrameSize:
			row.Regs[reg] = rule.Location{How: rule.Undefined}
		default:
			row.Regs[reg] = rule.Location{How: rule.AtCFA, Offset: int32(slot.offset) - row.CFA.Offset}
		}
	}
	if row.Regs[row.Return].How == rule.Undefined { // which would pass for the outermost frame
		return errUnknownSize
	}
	return nil
}
