package analysis

import (
	"encoding/binary"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// What the searches do differently on arm64, where a call leaves its return address in a register.

// returnSize is what a call pushes.
func (s *isa) returnSize() int32 {
	if s.linked {
		return 0
	}
	return s.word
}

// returnAddress is where a return would lead now.
func (m *machine) returnAddress() value {
	if m.linked {
		return m.regs[a64LR]
	}
	return m.load(m.regs[m.sp])
}

// returnsByLink judges the frame at an exit. A path that has run on from a call
// that never returns has lost the link register, or reloads it from no frame of ours.
func (m *machine) returnsByLink(f *frame) bool {
	base, ok := f.top.base.register()
	if !ok || f.top.loaded || base == m.sp && f.top.offset < 0 || base != m.sp && !m.preserves(base) {
		return false
	}
	from, ok := f.ra.base.register()
	switch {
	case !ok, f.ra.offset != 0:
		return false
	case !f.ra.loaded:
		return from != m.sp
	}
	return (from == m.fp || from == base || from == m.sp) && (from != m.sp || f.ra.slot >= 0) && (from != base || f.ra.slot < f.top.offset)
}

// savedLink reports whether the path has made a frame, and put its first link register there.
func (m *machine) savedLink() bool {
	return slices.ContainsFunc(m.slots, func(s slot) bool {
		d, ok := s.at.above(initial(m.sp))
		return ok && d < 0 && s.holds == initial(a64LR)
	})
}

// scanA64 finds the branches to target in bytes, which start at from.
func (z *analyzer) scanA64(bytes []byte, from, target addr.File) (found references) {
	for i := int(-from % a64Size); i+a64Size <= len(bytes); i += a64Size {
		at := from + addr.File(i)
		// Every kind of branch holds the low bits of its distance in one of two places.
		const low = 1<<14 - 1
		w, distance := binary.LittleEndian.Uint32(bytes[i:]), uint32(target-at)/a64Size&low
		if w&low != distance && w>>5&low != distance {
			continue
		}
		switch in, _ := z.DecodeARM64(at); {
		case in.Target != target:
		case in.Flow == insn.Call:
			found.called = true
		case in.Flow == insn.Jump, in.Flow == insn.Branch:
			found.jumps = append(found.jumps, at)
		}
	}
	return found
}
