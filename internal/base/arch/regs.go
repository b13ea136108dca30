package arch

import "github.com/skink-profiler/skink/internal/base/addr"

// Reg is a general register's DWARF number.
type Reg uint8

const (
	// RegCount bounds the numbers of the general registers of every architecture.
	RegCount = 32
	// NoReg stands for a register that an architecture lacks. It is never valid.
	NoReg Reg = 0xff
)

// Regs holds a thread's general registers and knows which of them are valid.
// The zero value has none.
type Regs struct {
	PC     addr.Runtime
	valid  uint32
	values [RegCount]uint64
}

// Get returns r's value, or false if it is not known.
func (s *Regs) Get(r Reg) (uint64, bool) {
	if r >= RegCount || s.valid&(1<<r) == 0 {
		return 0, false
	}
	return s.values[r], true
}

// Set makes r valid. It ignores registers that are not general ones.
func (s *Regs) Set(r Reg, v uint64) {
	if r < RegCount {
		s.values[r] = v
		s.valid |= 1 << r
	}
}

// Forget marks r as unknown.
func (s *Regs) Forget(r Reg) {
	if r < RegCount {
		s.valid &^= 1 << r
	}
}

// ForgetAll marks every general register as unknown.
func (s *Regs) ForgetAll() { s.valid = 0 }
