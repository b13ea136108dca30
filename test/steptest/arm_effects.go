package steptest

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

func arm64Effect(code []byte, _ *arch.Regs) (effect, int) {
	// bl; blr, with or without authentication
	if w := binary.LittleEndian.Uint32(code[:4]); w>>26 == 0b100101 || w&0xfeff0000 == 0xd63f0000 {
		return calls, 4
	}
	return mayReturn, 4
}

func armEffect(code []byte, regs *arch.Regs) (effect, int) {
	w := binary.LittleEndian.Uint32(code[:4])
	first, second := w&0xffff, w>>16
	var isCall bool
	size := 4
	switch {
	case regs.PC&1 == 0: // bl; blx to an address; blx to a register
		isCall = w>>24&0xf == 0xb || w>>25 == 0x7d || w&0x0ffffff0 == 0x012fff30
	case first >= 0xe800: // bl and blx
		isCall = first>>11 == 0b11110 && second>>14 == 0b11
	default: // blx to a register
		isCall, size = first&0xff80 == 0x4780, 2
	}
	if isCall {
		return calls, size
	}
	if regs.PC&1 != 0 && first>>12 == 0xd && first>>9&7 != 7 || regs.PC&1 == 0 && w>>24&0xf == 0xa { // a branch within longjmp ends nothing
		return none, size
	}
	return mayReturn, size
}

// systemCallSize is zero unless w, the word at pc, starts with svc.
func systemCallSize(a arch.Arch, pc addr.Runtime, w uint64) addr.Runtime {
	switch {
	case a == arch.ARM64 && w == 0xd4000001, a == arch.ARM && pc&1 == 0 && w>>24&0xf == 0xf && w>>28 != 0xf:
		return 4
	case pc&1 != 0 && w&0xff00 == 0xdf00:
		return 2
	}
	return 0
}

// conditionFails reports whether the ARM instruction w, or a Thumb one in an IT block, will do nothing.
func conditionFails(cpsr, w uint32) bool {
	condition := w >> 28
	if cpsr>>5&1 != 0 {
		if cpsr&0x06000c00 == 0 {
			return false
		}
		condition = cpsr >> 12 & 0xf
	}
	n, z, c, v := cpsr>>31 != 0, cpsr>>30&1 != 0, cpsr>>29&1 != 0, cpsr>>28&1 != 0
	holds := [...]bool{z, c, n, v, c && !z, n == v, n == v && !z, true}[condition>>1]
	return condition < 0xe && holds == (condition&1 != 0)
}

// exclusiveAccess knows the loads and stores of which atomic operations are made.
func exclusiveAccess(a arch.Arch, pc addr.Runtime, w uint64) (exclusive, loads bool) {
	switch {
	case a == arch.ARM64:
		return w&0x3fa00000 == 0x08000000, w>>22&1 != 0
	case pc&1 == 0:
		return w&0x0f800ff0 == 0x01800f90, w>>20&1 != 0
	}
	return w&0xffe0 == 0xe840 || w&0x00c0ffe0 == 0x0040e8c0, w>>4&1 != 0
}
