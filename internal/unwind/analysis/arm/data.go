package arm

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

const (
	maxCases = 1024
	// maxDispatch is how many bytes before its jump a switch checks its index and finds its table.
	maxDispatch = 24
	// maxCaseDistance tells a switch's table from other data.
	maxCaseDistance = 1 << 18
)

// startsInstruction reports whether a is not the middle of a Thumb instruction.
func (z *Analyzer) startsInstruction(a addr.File) bool {
	const maxRun = 64
	starts := true
	for at := a - 2; a&1 != 0 && a-at < maxRun; at -= 2 {
		if c := cursor.New("code", z.BytesAt(at&^1)); !insn.StartsWide(c.U16()) || z.IsLiteral(at) {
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
		if in.Op == insn.Compare && count == maxCases && (in.Rn == jump.Rm || jump.Op != insn.TableBranch) && in.Imm > 0 {
			count = int(min(in.Imm, maxCases-2)) + 1
		}
		if in.Op == insn.Add && in.Rn == insn.PC && in.Literal()-table < maxDispatch {
			named = in.Literal() &^ 1
		}
	}
	switch {
	case jump.Op == insn.TableBranch && jump.Rn == insn.PC:
		return z.readTable(jump.PC(), int(jump.Imm), count, thumb, func(entry uint64) addr.File { return jump.PC() + 2*addr.File(entry) })
	case jump.Op == insn.AddScaled && jump.Rn == insn.PC, jump.Op == insn.AddReg && jump.Rn == insn.PC && jump.Rm != insn.IP && thumb == 0:
		return z.branches(jump.PC())
	case jump.Op == insn.LoadIndexed && jump.Rn == insn.PC:
		table = jump.PC()
	case named > table && z.isGoto(jump): // into an unrolled loop
		return []addr.File{named | thumb}
	case named != table:
		return nil
	case jump.Op == insn.Add && z.DecodeARM(table|thumb, 0).Flow == insn.Jump && z.DecodeARM(table|thumb, 0).Size == 4:
		return z.branches(table | thumb)
	}
	return z.readTable(table, 4, count, thumb, func(entry uint64) addr.File {
		if jump.Op == insn.LoadIndexed {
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
		if in := z.DecodeARM(a, 0); in.Flow != insn.Jump || in.Size != 4 {
			break
		}
		targets, a = append(targets, a), a+4
	}
	return targets
}
