package arm

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/code"
)

const (
	// pageSize is also how far a load reaches for a literal.
	pageSize = 4096
	maxPages = 1 << 12
	// maxPadding bounds the instructions that align a literal pool.
	maxPadding = 4
	maxCases   = 1024
	// maxDispatch is how many bytes before its jump a switch checks its index and finds its table.
	maxDispatch = 24
	// maxCaseDistance tells a switch's table from other data.
	maxCaseDistance = 1 << 18
)

// literalPage has a bit for each word of a page that an instruction before it loads.
type literalPage [pageSize / 4 / 64]uint64

// isData reports whether a literal pool follows a call, which so never returns.
func (z *Analyzer) isData(a addr.File) bool { return z.skipData(a) != a }

// skipData returns the end of the literal pool at a, or a if there is none.
func (z *Analyzer) skipData(a addr.File) addr.File {
	at := a
	for range maxPadding {
		if at&2 == 0 && z.isLiteral(at) {
			for at-a < pageSize && z.isLiteral(at) {
				at += 4
			}
			return at
		}
		in := z.DecodeARM(at, 0)
		if in.Op != code.Nop {
			break
		}
		at = in.End()
	}
	return a
}

func (z *Analyzer) isLiteral(a addr.File) bool {
	key := a&^(pageSize-1) | a&1
	z.mu.Lock()
	defer z.mu.Unlock()
	page := z.literals[key]
	if page == nil {
		if z.literals == nil || len(z.literals) == maxPages {
			z.literals = map[addr.File]*literalPage{}
		}
		page = z.findLiterals(key)
		z.literals[key] = page
	}
	word := a % pageSize / 4
	return page[word/64]&(1<<(word%64)) != 0
}

// findLiterals reads a page and the one before it, in the instruction set that start's lowest bit gives.
func (z *Analyzer) findLiterals(start addr.File) *literalPage {
	var pages [2]literalPage
	thumb, first := start&1, start&^1-pageSize
	bit := func(a addr.File) (*uint64, uint64) {
		word := (a - first) / 4
		return &pages[word*4/pageSize][word*4%pageSize/256], 1 << (word % 64)
	}
	for a := first; a-first < 2*pageSize; a = (a + 4) &^ 3 {
		for c := cursor.New("code", z.BytesAt(a)); c.Len() >= 4 && a-first < 2*pageSize; {
			at, word := a|thumb, uint32(c.U16())
			set, mask := bit(a)
			isData := *set&mask != 0
			if a += 2; !isData && (thumb == 0 || code.StartsWide(uint16(word))) {
				word, a = word|uint32(c.U16())<<16, a+2
			}
			if isData || !mayNamePC(word, thumb != 0) {
				continue
			}
			in := z.DecodeARM(at, 0)
			refers := in.Op == code.Load || in.Op == code.Add && in.Rd < code.IP
			if refers && in.Rn == code.PC && in.Imm >= 0 && in.Literal()-first < 2*pageSize {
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

// startsInstruction reports whether a is not the middle of a Thumb instruction.
func (z *Analyzer) startsInstruction(a addr.File) bool {
	const maxRun = 64
	starts := true
	for at := a - 2; a&1 != 0 && a-at < maxRun; at -= 2 {
		if c := cursor.New("code", z.BytesAt(at&^1)); !code.StartsWide(c.U16()) || z.isLiteral(at) {
			break
		}
		starts = !starts
	}
	return starts
}

// cases returns where an indirect jump may go, if it is a switch whose table lies in the code.
func (z *Analyzer) cases(jump *instruction) []addr.File {
	thumb, table := jump.At&1, (jump.End()&^1+3)&^3
	count, named := maxCases, addr.File(0)
	for in := range z.before(jump.At, maxDispatch) {
		if in.Op == code.Compare && count == maxCases && (in.Rn == jump.Rm || jump.Op != code.TableBranch) && in.Imm > 0 {
			count = int(min(in.Imm, maxCases-2)) + 1
		}
		if in.Op == code.Add && in.Rn == code.PC && in.Literal()-table < maxDispatch {
			named = in.Literal() &^ 1
		}
	}
	switch {
	case jump.Op == code.TableBranch && jump.Rn == code.PC:
		return z.readTable(jump.PC(), int(jump.Imm), count, thumb, func(entry uint64) addr.File { return jump.PC() + 2*addr.File(entry) })
	case jump.Op == code.AddScaled && jump.Rn == code.PC, jump.Op == code.AddReg && jump.Rn == code.PC && jump.Rm != code.IP && thumb == 0:
		return z.branches(jump.PC())
	case jump.Op == code.LoadIndexed && jump.Rn == code.PC:
		table = jump.PC()
	case named > table && z.isGoto(jump): // into an unrolled loop
		return []addr.File{named | thumb}
	case named != table:
		return nil
	case jump.Op == code.Add && z.DecodeARM(table|thumb, 0).Flow == code.Jump && z.DecodeARM(table|thumb, 0).Size == 4:
		return z.branches(table | thumb)
	}
	return z.readTable(table, 4, count, thumb, func(entry uint64) addr.File {
		if jump.Op == code.LoadIndexed {
			return addr.File(entry) &^ 1
		}
		return (table + addr.File(int32(entry))) &^ 1
	})
}

// readTable stops where the first case's code starts, since the count may be too high.
func (z *Analyzer) readTable(table addr.File, size, count int, thumb addr.File, resolve func(uint64) addr.File) []addr.File {
	var targets []addr.File
	c, end := cursor.New("code", z.BytesAt(table)), table+addr.File(size*count)
	for table+addr.File(c.Pos()) < end {
		target := resolve(c.Uint(size))
		inTable := target >= table && target < table+addr.File(c.Pos())
		if c.Err() != nil || inTable || target-table+maxCaseDistance > 2*maxCaseDistance {
			break
		}
		if target > table {
			end = min(end, target)
		}
		targets = append(targets, target|thumb)
	}
	return targets
}

// branches lists a table that is made of instructions. Its first is a case even if it is no branch.
func (z *Analyzer) branches(a addr.File) []addr.File {
	targets := []addr.File{a}
	for len(targets) < maxCases {
		if in := z.DecodeARM(a, 0); in.Flow != code.Jump || in.Size != 4 {
			break
		}
		targets, a = append(targets, a), a+4
	}
	return targets
}
