package compact

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// The modes of an encoding.
const (
	noInformation = 0

	x86Frame          = 1
	x86StackImmediate = 2
	x86StackIndirect  = 3
	x86DWARF          = 4

	arm64Frameless = 2
	arm64DWARF     = 3
	arm64Frame     = 4
)

const word = 8

// x86Registers are rbx, r12 to r15 and rbp, which encodings number from one.
var x86Registers = [...]arch.Reg{3, 12, 13, 14, 15, 6}

var errRegisters = errors.New("its saved registers do not exist")

func (e entry) bits(low, width int) int32 { return int32(e.encoding >> low & (1<<width - 1)) }

func (e entry) mode() int32 { return e.bits(24, 4) }

func (t *Table) fdeOffset(e entry) (offset uint64, isDWARF bool) {
	if t.text.Arch == arch.ARM64 {
		return uint64(e.bits(0, 24)), e.mode() == arm64DWARF
	}
	return uint64(e.bits(0, 24)), e.mode() == x86DWARF
}

// decode fills in what the tables say of a, and narrows e to its function if they say where that is.
func (t *Table) decode(e *entry, a addr.File, row *rule.Row) error {
	if e.mode() == noInformation {
		return rule.ErrNotCovered
	}
	if offset, isDWARF := t.fdeOffset(*e); isDWARF {
		start, size, err := t.frames.RowFrom(offset, a, row)
		e.start, e.end = start, start+addr.File(size)
		return err
	}
	row.SetEntry(t.text.Arch)
	var err error
	switch isARM64, mode := t.text.Arch == arch.ARM64, e.mode(); {
	case isARM64 && mode == arm64Frame:
		setFrame(row, arch.ARM64)
		e.arm64Pairs(row, -2*word)
	case isARM64 && mode == arm64Frameless:
		row.CFA.Offset = 16 * e.bits(12, 12)
		e.arm64Pairs(row, 0)
	case !isARM64 && mode == x86Frame:
		setFrame(row, arch.AMD64)
		err = e.x86FrameSlots(row)
	case !isARM64 && mode == x86StackImmediate:
		row.CFA.Offset = word * e.bits(16, 8)
		err = e.x86Pushes(row)
	case !isARM64 && mode == x86StackIndirect:
		if row.CFA.Offset, err = t.x86StackSize(*e); err == nil {
			err = e.x86Pushes(row)
		}
	default:
		err = errors.New("its mode is unknown")
	}
	if err != nil {
		return fmt.Errorf("%s: encoding %#08x for %v: %w", sectionName, e.encoding, e.start, err)
	}
	return nil
}

func saved(offset int32) rule.Location { return rule.Location{How: rule.AtCFA, Offset: offset} }

func setFrame(row *rule.Row, a arch.Arch) {
	row.CFA = rule.Location{How: rule.InRegister, Reg: a.FP(), Offset: 2 * word}
	row.Regs[row.Return], row.Regs[a.FP()] = saved(-word), saved(-2*word)
}

// arm64Pairs places x19 to x28 downwards from top. The floating-point registers lie below them.
func (e entry) arm64Pairs(row *rule.Row, top int32) {
	for pair := range 5 {
		if e.bits(pair, 1) != 0 {
			row.Regs[19+2*pair], row.Regs[20+2*pair] = saved(top-word), saved(top-2*word)
			top -= 2 * word
		}
	}
}

// x86FrameSlots places the registers of five slots that go up from some way below rbp.
func (e entry) x86FrameSlots(row *rule.Row) error {
	lowest := -2*word - word*e.bits(16, 8)
	for slot := range 5 {
		if n := int(e.bits(3*slot, 3)); n >= len(x86Registers) {
			return errRegisters
		} else if n > 0 {
			row.Regs[x86Registers[n-1]] = saved(lowest + word*int32(slot))
		}
	}
	return nil
}

// x86Pushes places the registers below the return address. Their order is one number, whose digits
// each choose among the registers that are left: the first among six, the next among five.
func (e entry) x86Pushes(row *rule.Row) error {
	count, order := int(e.bits(10, 3)), int(e.bits(0, 10))
	if count > len(x86Registers) || row.CFA.Offset < word*int32(count+1) {
		return errRegisters
	}
	var digits [len(x86Registers)]int
	for i := count - 1; i >= 0; i-- {
		choices := len(x86Registers) - i
		digits[i], order = order%choices, order/choices
	}
	if order != 0 {
		return errRegisters
	}
	all := x86Registers
	left := all[:]
	for i, digit := range digits[:count] {
		row.Regs[left[digit]] = saved(-word * int32(count+1-i))
		left = slices.Delete(left, digit, digit+1)
	}
	return nil
}

// x86StackSize reads a large frame's size from the instruction that makes it. Linkers never merge such entries.
func (t *Table) x86StackSize(e entry) (int32, error) {
	const subtractFromRSP = "\x48\x81\xec"
	c := cursor.At("the function", t.text.BytesAt(e.start), uint64(e.bits(16, 8))-uint64(len(subtractFromRSP)))
	opcode, size := c.Bytes(uint64(len(subtractFromRSP))), uint64(c.U32())+word*uint64(e.bits(13, 3))
	if string(opcode) != subtractFromRSP || c.Err() != nil || size > math.MaxInt32 {
		return 0, errors.New("it does not point at the size of the frame")
	}
	return int32(size), nil
}
