package object

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Linkers agree neither on the size of a PLT entry nor on its order among the
// relocations. So each entry is decoded for the GOT slot that it jumps through,
// and named by the relocation that fills that slot.

var pltSections = []string{".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"}

func isPLT(s *Section) bool {
	return s.Executable && s.HasContent && slices.Contains(pltSections, s.Name)
}

// slotRelocations are the types that put a function's address into a GOT slot.
var slotRelocations = map[arch.Arch]struct{ jumpSlot, globDat, iRelative uint64 }{
	arch.AMD64: {uint64(elf.R_X86_64_JMP_SLOT), uint64(elf.R_X86_64_GLOB_DAT), uint64(elf.R_X86_64_IRELATIVE)},
	arch.I386:  {uint64(elf.R_386_JMP_SLOT), uint64(elf.R_386_GLOB_DAT), uint64(elf.R_386_IRELATIVE)},
	arch.ARM64: {uint64(elf.R_AARCH64_JUMP_SLOT), uint64(elf.R_AARCH64_GLOB_DAT), uint64(elf.R_AARCH64_IRELATIVE)},
	arch.ARM:   {uint64(elf.R_ARM_JUMP_SLOT), uint64(elf.R_ARM_GLOB_DAT), uint64(elf.R_ARM_IRELATIVE)},
}

// slotTarget is what the loader puts into a GOT slot: a symbol, or else what a resolver returns.
type slotTarget struct {
	table    *elfSymbols
	symbol   uint32
	resolver addr.File
}

type gotSlots map[addr.File]slotTarget

func (e *elfFile) stubs() []Stub {
	slots := e.readSlots()
	switch e.Arch {
	case arch.AMD64:
		return e.decodeStubs(slots, decodeAMD64Stub)
	case arch.ARM64:
		return e.decodeStubs(slots, decodeARM64Stub)
	case arch.ARM:
		return e.decodeStubs(slots, decodeARMStub)
	}
	// i386 stubs count from %ebx, which mold points at .got and the others at DT_PLTGOT.
	base, _ := e.dynamic(elf.DT_PLTGOT)
	stubs := e.decodeStubs(slots, i386StubDecoder(base))
	if got := e.Section(".got"); got != nil && got.Addr != base {
		if others := e.decodeStubs(slots, i386StubDecoder(got.Addr)); len(others) > len(stubs) {
			return others
		}
	}
	return stubs
}

func (e *elfFile) readSlots() gotSlots {
	slots, types := gotSlots{}, slotRelocations[e.Arch]
	unread := uint64(len(e.data)) // sections that overlap must not multiply the work
	for _, h := range e.headers {
		if (h.kind != elf.SHT_REL && h.kind != elf.SHT_RELA) || h.flags&elf.SHF_ALLOC == 0 {
			continue
		}
		table := e.tableIn(h.link)
		c := cursor.New("relocations", e.clip(h.offset, min(h.size, unread)))
		for unread -= c.Len(); c.Len() > 0; {
			slot, info := addr.File(c.Uint(e.word)), c.Uint(e.word)
			symbol, kind := info>>8, info&0xff
			if e.word == 8 {
				symbol, kind = info>>32, info&0xffffffff
			}
			var addend addr.File
			if h.kind == elf.SHT_RELA {
				addend = addr.File(c.Uint(e.word))
			}
			switch {
			case c.Err() != nil:
			case kind == types.jumpSlot || kind == types.globDat:
				slots[slot] = slotTarget{table: table, symbol: uint32(symbol)}
			case kind == types.iRelative:
				if h.kind == elf.SHT_REL {
					addend = e.pointerAt(slot)
				}
				if e.Arch == arch.ARM {
					addend &^= 1
				}
				slots[slot] = slotTarget{resolver: addend}
			}
		}
	}
	return slots
}

func (e *elfFile) pointerAt(a addr.File) addr.File {
	c := cursor.New("GOT", e.BytesAt(a))
	return addr.File(c.Uint(e.word))
}

func (e *elfFile) decodeStubs(slots gotSlots, decode stubDecoder) []Stub {
	const step = 4 // no entry is aligned to less
	var stubs []Stub
	for _, name := range pltSections {
		section := e.Section(name)
		if section == nil || !isPLT(section) {
			continue
		}
		for at := uint64(0); at < uint64(len(section.stored)); {
			start := section.Addr + addr.File(at)
			slot, size := decode(cursor.New(name, section.stored[at:]), start)
			target, known := slots[slot]
			if size == 0 || !known {
				at += step
				continue
			}
			stub := Stub{Addr: start, Size: size, Resolver: target.resolver}
			if target.table != nil {
				stub.Target, _ = target.table.Name(target.symbol)
			}
			stubs = append(stubs, stub)
			if lazy, ok := e.lazyHalf(stub, slot); ok && name == ".plt.sec" {
				stubs = append(stubs, lazy)
			}
			at += size
		}
	}
	slices.SortFunc(stubs, func(a, b Stub) int { return cmp.Compare(a.Addr, b.Addr) })
	return stubs
}

// lazyHalf finds the entry in .plt that binds a stub of .plt.sec. The slot points there until the first call.
func (e *elfFile) lazyHalf(stub Stub, slot addr.File) (Stub, bool) {
	plt := e.Section(".plt")
	stub.Addr, stub.Size = e.pointerAt(slot), x86EntrySize
	return stub, plt != nil && stub.Addr > plt.Addr && uint64(stub.Addr-plt.Addr) < plt.Size
}
