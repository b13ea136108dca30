package object

import (
	"bytes"
	"cmp"
	"debug/pe"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// An import thunk jumps through a slot of the import address table. Thunks have
// no section of their own, so the code is searched for them.

const (
	x86ThunkSize   = 6
	arm64ThunkSize = 12
	// maxImports bounds the slots that are read: tables that overlap must not multiply the work.
	maxImports = 1 << 20
)

// importSlots maps each slot to the entry of the lookup table that says what the loader puts there.
type importSlots map[addr.File]uint64

func (p *peFile) readImports() importSlots {
	slots, left := importSlots{}, maxImports
	add := func(lookup, table addr.Rel) {
		c := p.at("import lookup table", lookup)
		for slot := table.File(p.Base); left > 0; slot, left = slot+addr.File(p.Arch.PtrSize()), left-1 {
			entry := c.Uint(p.Arch.PtrSize())
			if entry == 0 {
				return
			}
			slots[slot] = entry
		}
	}
	for c := p.at("imports", p.directories[pe.IMAGE_DIRECTORY_ENTRY_IMPORT].at); left > 0; left-- {
		lookup := addr.Rel(c.U32())
		c.Skip(12) // time stamp, forwarder chain, library
		table := addr.Rel(c.U32())
		if table == 0 {
			break
		}
		add(cmp.Or(lookup, table), table)
	}
	for c := p.at("delayed imports", p.directories[pe.IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT].at); left > 0; left-- {
		c.Skip(12) // attributes, library, handle
		table, lookup := addr.Rel(c.U32()), addr.Rel(c.U32())
		c.Skip(12) // bound table, unload table, time stamp
		if table == 0 {
			break
		}
		add(lookup, table)
	}
	return slots
}

func (p *peFile) importName(entry uint64) string {
	if entry>>(8*p.Arch.PtrSize()-1) != 0 {
		return ordinalName(uint32(uint16(entry)))
	}
	const hintSize = 2
	return p.linkedName(addr.Rel(entry) + hintSize)
}

// thunkMark returns bytes that every thunk has, and how far into it they lie.
func (p *peFile) thunkMark() (mark []byte, offset int, thunkSize uint64) {
	if p.Arch == arch.ARM64 {
		return []byte("\x00\x02\x1f\xd6"), 8, arm64ThunkSize // br x16
	}
	return []byte("\xff\x25"), 0, x86ThunkSize // jmp *slot
}

// thunkSlot returns the slot through which the code at an offset jumps, if that has the form of a thunk.
func (p *peFile) thunkSlot(code []byte, start addr.File, offset int) (addr.File, bool) {
	c, at := cursor.At("code", code, uint64(offset)), start+addr.File(offset)
	if p.Arch == arch.ARM64 {
		slot, ok := readARM64Slot(&c, at, 16)
		return slot, ok && at%4 == 0
	}
	c.Skip(2)
	operand := c.U32()
	if p.Arch == arch.I386 {
		return addr.File(operand), c.Err() == nil
	}
	const rexW = 0x48 // by which compilers mark a tail call
	return at + x86ThunkSize + addr.File(int32(operand)), c.Err() == nil && (offset == 0 || code[offset-1] != rexW)
}

// thunks visits what has the form of a thunk in a stretch of code.
func (p *peFile) thunks(code []byte, start addr.File, visit func(at, slot addr.File)) {
	mark, into, _ := p.thunkMark()
	for from := into; from < len(code); from++ {
		i := bytes.Index(code[from:], mark)
		if i < 0 {
			return
		}
		from += i
		if slot, ok := p.thunkSlot(code, start, from-into); ok {
			visit(start+addr.File(from-into), slot)
		}
	}
}

// mayBeStub looks only at the bytes around a.
func (p *peFile) mayBeStub(a addr.File) (may bool) {
	_, _, size := p.thunkMark()
	for _, s := range p.Sections {
		if into := uint64(a - s.Addr); s.Executable && into < uint64(len(s.stored)) {
			from := into - min(into, size)
			p.thunks(s.stored[from:min(into+size, uint64(len(s.stored)))], s.Addr+addr.File(from), func(at, _ addr.File) {
				may = may || uint64(a-at) < size
			})
		}
	}
	return may
}

func (p *peFile) stubs() []Stub {
	slots := p.readImports()
	_, _, size := p.thunkMark()
	var stubs []Stub
	names := map[uint64]string{}
	unread := len(p.data) // sections that overlap must not multiply the work
	for _, s := range p.Sections {
		if !s.Executable || len(slots) == 0 || len(s.stored) > unread {
			continue
		}
		unread -= len(s.stored)
		p.thunks(s.stored, s.Addr, func(at, slot addr.File) {
			if entry, ok := slots[slot]; ok {
				if _, read := names[entry]; !read {
					names[entry] = p.importName(entry)
				}
				stubs = append(stubs, Stub{Addr: at, Size: size, Target: names[entry]})
			}
		})
	}
	slices.SortFunc(stubs, func(a, b Stub) int { return cmp.Compare(a.Addr, b.Addr) })
	if p.Arch == arch.I386 {
		return inRuns(stubs)
	}
	return stubs
}

// inRuns keeps the thunks that have a neighbour. On x86 a function's tail call looks just like one, but stands alone.
func inRuns(all []Stub) (kept []Stub) {
	const maxStride = 8 // GNU ld pads each with two nops
	for i, s := range all {
		if i > 0 && s.Addr-all[i-1].Addr <= maxStride || i+1 < len(all) && all[i+1].Addr-s.Addr <= maxStride {
			kept = append(kept, s)
		}
	}
	return kept
}
