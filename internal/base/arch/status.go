package arch

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// Status gives the places, in words, of the registers in Linux's NT_PRSTATUS set, which both ptrace and cores use.
type Status struct {
	Arch  Arch
	PC    int
	words int
	dwarf []int // by DWARF number
}

var statuses = [...]Status{
	AMD64: {AMD64, 16, 27, []int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0}},
	I386:  {I386, 12, 17, []int{6, 1, 2, 0, 15, 5, 3, 4}},
	ARM64: {ARM64, 32, 34, inOrder(32)},
	ARM:   {ARM, 15, 18, inOrder(15)},
}

func inOrder(count int) []int {
	places := make([]int, count)
	for i := range places {
		places[i] = i
	}
	return places
}

// Status returns the layout of the architecture's set.
func (a Arch) Status() *Status { return &statuses[a] }

// Size returns the bytes of a set. The other methods need one that is whole.
func (s *Status) Size() int { return s.words * s.Arch.PtrSize() }

// SP returns the place of the stack pointer.
func (s *Status) SP() int { return s.dwarf[s.Arch.SP()] }

// Word returns the register at a place.
func (s *Status) Word(set []byte, place int) uint64 {
	if s.Arch.PtrSize() == 4 {
		return uint64(binary.LittleEndian.Uint32(set[4*place:]))
	}
	return binary.LittleEndian.Uint64(set[8*place:])
}

// InThumb reports whether the thread runs Thumb code.
func (s *Status) InThumb(set []byte) bool {
	const cpsr, thumb = 16, 1 << 5
	return s.Arch == ARM && s.Word(set, cpsr)&thumb != 0
}

// Read fills regs. In Thumb code the program counter gets its lowest bit set.
func (s *Status) Read(set []byte, regs *Regs) {
	regs.PC = addr.Runtime(s.Word(set, s.PC))
	if s.InThumb(set) {
		regs.PC |= 1
	}
	for reg, place := range s.dwarf {
		regs.Set(Reg(reg), s.Word(set, place))
	}
}
