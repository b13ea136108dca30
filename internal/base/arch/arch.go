// Package arch describes the processors that skink knows: their word size and their registers,
// numbered as DWARF numbers them.
package arch

import "runtime"

// Arch is an instruction set. All of them are little-endian.
type Arch uint8

// The supported architectures.
const (
	Unknown Arch = iota
	AMD64
	I386
	ARM64
	ARM
)

var facts = [...]struct {
	name, goarch string
	ptrSize      int
	sp, fp, lr   Reg
}{
	Unknown: {"unknown", "", 8, NoReg, NoReg, NoReg},
	AMD64:   {"x86_64", "amd64", 8, 7, 6, NoReg},
	I386:    {"x86", "386", 4, 4, 5, NoReg},
	ARM64:   {"arm64", "arm64", 8, 31, 29, 30},
	ARM:     {"arm", "arm", 4, 13, 11, 14},
}

// Host returns the architecture that skink itself was built for.
func Host() Arch {
	for a, f := range facts {
		if f.goarch == runtime.GOARCH {
			return Arch(a)
		}
	}
	return Unknown
}

// String returns the name that Firefox Profiler files use.
func (a Arch) String() string { return facts[a].name }

// PtrSize returns the size of an address in bytes.
func (a Arch) PtrSize() int { return facts[a].ptrSize }

// SP returns the stack pointer.
func (a Arch) SP() Reg { return facts[a].sp }

// FP returns the conventional frame pointer.
func (a Arch) FP() Reg { return facts[a].fp }

// LR returns the link register, or NoReg where a call pushes its return address.
func (a Arch) LR() Reg { return facts[a].lr }

// Narrow returns the 32-bit architecture whose programs run under a kernel of a.
func (a Arch) Narrow() Arch {
	switch a {
	case AMD64:
		return I386
	case ARM64:
		return ARM
	}
	return a
}
