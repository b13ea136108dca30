package insn

import (
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

const (
	// pageSize is also how far a load reaches for a literal.
	pageSize = 4096
	maxPages = 1 << 12
	// maxPadding bounds the instructions that align a literal pool.
	maxPadding = 4
)

// ARMText is 32-bit ARM code, which is mixed with literal pools and may be in either of two instruction sets.
type ARMText struct {
	Text
	// IsThumb tells the instruction set from symbols. It may be nil, and is asked only if the code leaves doubt.
	IsThumb func(addr.File) (thumb, known bool)

	mu       sync.Mutex
	literals map[addr.File]*literalPage
}

// literalPage has a bit for each word of a page that an instruction before it loads.
type literalPage [pageSize / 4 / 64]uint64

// IsData reports whether a literal pool follows a call, which so never returns.
func (t *ARMText) IsData(a addr.File) bool { return t.SkipData(a) != a }

// SkipData returns the end of the literal pool at a, or a if there is none.
func (t *ARMText) SkipData(a addr.File) addr.File {
	at := a
	for range maxPadding {
		if at&2 == 0 && t.IsLiteral(at) {
			for at-a < pageSize && t.IsLiteral(at) {
				at += 4
			}
			return at
		}
		in := t.DecodeARM(at, 0)
		if in.Op != Nop {
			break
		}
		at = in.End()
	}
	return a
}

// IsLiteral reports whether an instruction before a loads the word there.
func (t *ARMText) IsLiteral(a addr.File) bool {
	key := a&^(pageSize-1) | a&1
	t.mu.Lock()
	defer t.mu.Unlock()
	page := t.literals[key]
	if page == nil {
		if t.literals == nil || len(t.literals) == maxPages {
			t.literals = map[addr.File]*literalPage{}
		}
		page = t.findLiterals(key)
		t.literals[key] = page
	}
	word := a % pageSize / 4
	return page[word/64]&(1<<(word%64)) != 0
}

// findLiterals reads a page and the one before it, in the instruction set that start's lowest bit gives.
func (t *ARMText) findLiterals(start addr.File) *literalPage {
	var pages [2]literalPage
	thumb, first := start&1, start&^1-pageSize
	bit := func(a addr.File) (*uint64, uint64) {
		word := (a - first) / 4
		return &pages[word*4/pageSize][word*4%pageSize/256], 1 << (word % 64)
	}
	for a := first; a-first < 2*pageSize; a = (a + 4) &^ 3 {
		for c := cursor.New("code", t.BytesAt(a)); c.Len() >= 4 && a-first < 2*pageSize; {
			at, word := a|thumb, uint32(c.U16())
			set, mask := bit(a)
			isData := *set&mask != 0
			if a += 2; !isData && (thumb == 0 || StartsWide(uint16(word))) {
				word, a = word|uint32(c.U16())<<16, a+2
			}
			if isData || !mayNamePC(word, thumb != 0) {
				continue
			}
			in := t.DecodeARM(at, 0)
			refers := in.Op == Load || in.Op == Add && in.Rd < IP
			if refers && in.Rn == PC && in.Imm >= 0 && in.Literal()-first < 2*pageSize {
				set, mask = bit(in.Literal())
				*set |= mask
			}
		}
	}
	return &pages[1]
}

// mayNamePC spares decoding most instructions: all but those that may have the program counter as their base.
func mayNamePC(word uint32, thumb bool) bool {
	if thumb {
		return word&0xf800 == 0x4800 || word&0xf800 == 0xa000 || word&0xe00f == 0xe00f
	}
	return word&0x000f0000 == 0x000f0000
}
