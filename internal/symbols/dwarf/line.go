package dwarf

import (
	"math"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// rowsPerRun trades memory for time: a lookup replays about this many rows.
const rowsPerRun = 64

// The opcodes of a line program that affect addresses, files and lines (7.22).
const (
	lnsExtended       = 0
	lnsCopy           = 1
	lnsAdvancePC      = 2
	lnsAdvanceLine    = 3
	lnsSetFile        = 4
	lnsSetColumn      = 5
	lnsNegateStmt     = 6
	lnsConstAddPC     = 8
	lnsFixedAdvancePC = 9

	lneEndSequence      = 1
	lneSetAddress       = 2
	lneSetDiscriminator = 4
)

const noFile = math.MaxUint32

// place is a line in one of a line table's files.
type place struct{ file, line uint32 }

// row is the state of a line program, just after it has added a row to its table.
type row struct {
	place
	address uint64
	next    uint64 // the offset of the next opcode
}

// lineTable keeps no rows, which would take several times the program's own
// size. It keeps points from which the program can be resumed.
type lineTable struct {
	encoding
	unit    *unit
	program cursor.Cursor
	runs    spans[row]

	addressStep, lineRange, opcodeBase uint8
	lineBase                           int8
	operandCounts                      []byte

	dirs  []fileEntry
	files []fileEntry
	paths map[uint32]string
}

// readLines reads the header (6.2.4), and runs the program once.
func (u *unit) readLines() (*lineTable, error) {
	t := &lineTable{unit: u, encoding: u.encoding}
	if u.stmtList.form == 0 {
		return t, nil
	}
	section := u.file.line.at(u.stmtList.n)
	t.program, t.offsetSize = contribution(&section)
	u.file.line.charge(&t.program, t.program.Len())
	if t.version = readVersion(&t.program); t.version >= 5 {
		t.addrSize = readAddrSize(&t.program)
		t.program.Skip(1) // segment_selector_size
	}
	c := t.program.Sub(t.program.Uint(int(t.offsetSize)))
	t.addressStep = c.U8()
	if t.version >= 4 {
		c.Skip(1) // maximum_operations_per_instruction, which is for VLIW machines
	}
	c.Skip(1) // default_is_stmt
	t.lineBase, t.lineRange, t.opcodeBase = int8(c.U8()), c.U8(), c.U8()
	if t.lineRange == 0 || t.opcodeBase == 0 {
		c.Failf("a line table without opcodes")
	}
	t.operandCounts = c.Bytes(uint64(t.opcodeBase - 1))
	t.readFiles(&c)
	if c.Err() != nil {
		return nil, c.Err()
	}
	return t, t.index()
}

func (t *lineTable) index() error {
	runs := runScratch.get()
	defer runScratch.put(&runs)
	c := t.program
	for c.Len() > 0 {
		r := row{place: place{file: 1, line: 1}}
		more := t.step(&c, &r)
		live := !t.dropped(r.address)
		for more {
			first := r
			first.next = c.Pos()
			for rows := 0; more && rows < rowsPerRun; rows++ {
				rows += t.skim(&c, &r, rowsPerRun-rows)
				more = t.step(&c, &r)
			}
			if live && first.address < r.address {
				runs = append(runs, span[row]{first.address, r.address, first})
			}
		}
	}
	t.runs = flatten(runs, func(a, b row) bool { return a.next < b.next })
	return c.Err()
}

// find returns the place of the last row at or before pc.
func (t *lineTable) find(pc uint64) (place, bool) {
	run := t.runs.find(pc)
	if run == nil {
		return place{file: noFile}, false
	}
	r, c := run.value, t.program
	c.SeekTo(r.next)
	for {
		if found := r.place; !t.step(&c, &r) || r.address > pc {
			return found, true
		}
	}
}

// step runs the program up to its next row (6.2.5). It returns false if that ends a sequence.
func (t *lineTable) step(c *cursor.Cursor, r *row) bool {
	scale := uint64(t.addressStep)
	for c.Len() > 0 {
		op := c.U8()
		if op >= t.opcodeBase {
			op -= t.opcodeBase
			r.address += uint64(op/t.lineRange) * scale
			r.line += uint32(int32(t.lineBase) + int32(op%t.lineRange))
			return true
		}
		switch op {
		case lnsCopy:
			return true
		case lnsAdvancePC:
			r.address += c.ULEB() * scale
		case lnsAdvanceLine:
			r.line += uint32(c.SLEB())
		case lnsSetFile:
			r.file = uint32(c.ULEB())
		case lnsConstAddPC:
			r.address += uint64((255-t.opcodeBase)/t.lineRange) * scale
		case lnsFixedAdvancePC:
			r.address += uint64(c.U16())
		case lnsExtended:
			length := c.ULEB()
			if length == 0 {
				continue
			}
			switch c.U8() {
			case lneEndSequence:
				c.Skip(length - 1)
				return false
			case lneSetAddress:
				r.address = c.Uint(int(min(length-1, math.MaxInt8)))
			default:
				c.Skip(length - 1)
			}
		default:
			for range t.operandCounts[op-1] {
				c.ULEB()
			}
		}
	}
	return false
}

// skim is step for up to limit rows of the commonest opcodes in their shortest
// forms, and returns how many rows that was. Indexing runs through whole line
// programs, so this loop makes no calls. It may stop in the middle of a row.
func (t *lineTable) skim(c *cursor.Cursor, r *row, limit int) (rows int) {
	if t.opcodeBase <= lnsConstAddPC || t.operandCounts[lnsSetColumn-1] != 1 || t.operandCounts[lnsNegateStmt-1] != 0 {
		return 0
	}
	ahead := *c
	program := ahead.Bytes(ahead.Len())
	at, address, line, scale := 0, r.address, r.line, uint64(t.addressStep)
scan:
	for rows < limit && at+4 <= len(program) {
		next := (*[4]byte)(program[at:])
		switch op, short := next[0], next[1] < 0x80; {
		case op == lnsSetColumn && short:
			at += 2
		case op >= t.opcodeBase:
			op -= t.opcodeBase
			address += uint64(op/t.lineRange) * scale
			line += uint32(int32(t.lineBase) + int32(op%t.lineRange))
			at, rows = at+1, rows+1
		case op == lnsCopy:
			at, rows = at+1, rows+1
		case op == lnsNegateStmt:
			at++
		case op == lnsAdvanceLine && short:
			line, at = line+uint32(int8(next[1]<<1)>>1), at+2
		case op == lnsAdvanceLine && next[2] < 0x80:
			line, at = line+uint32(int32(int8(next[2]<<1))<<6|int32(next[1]&0x7f)), at+3
		case op == lnsSetFile && short:
			r.file, at = uint32(next[1]), at+2
		case op == lnsAdvancePC && short:
			address, at = address+uint64(next[1])*scale, at+2
		case op == lnsExtended && next[1] == 2 && next[2] == lneSetDiscriminator:
			at += 4
		default:
			break scan
		}
	}
	c.Skip(uint64(at))
	r.address, r.line = address, line
	return rows
}
