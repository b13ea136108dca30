package pdb

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Kinds of a module's C13 subsections.
const (
	debugLines         = 0xf2
	debugFileChecksums = 0xf4
	debugInlineeLines  = 0xf6
	debugImports       = 0xf7
	debugExports       = 0xf8
)

// These line numbers tell a debugger how to step through code that has no line.
const (
	alwaysStepInto = 0xfeefee
	neverStepInto  = 0xf00f00
)

// subsections is the part of a module that follows its symbols.
type subsections struct {
	lineTables       []lineTable
	checksums        []byte // a file's ID is its offset here
	inlineeLines     [][]byte
	imports, exports []byte

	origins     lazy[map[uint32]position] // where each inlined function starts, by its ID
	importLists lazy[[]importList]
	exported    lazy[map[uint32]uint32]
}

// lineTable holds the lines of one piece of code, which is a function as a rule.
type lineTable struct {
	extent
	blocks []byte
	rows   *lazy[[]row]
}

type position struct{ file, line uint32 }

type row struct {
	extent
	position
}

func (m *module) listSubsections(all cursor.Cursor) error {
	for all.Len() > 0 {
		kind := all.U32()
		data := all.Bytes(uint64(all.U32()))
		all.Align(4)
		switch kind {
		case debugLines:
			c := cursor.New("line table", data)
			offset, section := c.U32(), c.U16()
			c.Skip(2) // whether there are columns
			code := m.reader.place(section, offset, c.U32())
			m.lineTables = append(m.lineTables, lineTable{code, c.Bytes(c.Len()), new(lazy[[]row])})
		case debugFileChecksums:
			m.checksums = data
		case debugInlineeLines:
			m.inlineeLines = append(m.inlineeLines, data)
		case debugImports:
			m.imports = data
		case debugExports:
			m.exports = data
		}
	}
	m.lineTables = arrange(m.lineTables)
	return all.Err()
}

// lineAt returns the place in the real function, which for inlined code is the outermost call.
func (m *module) lineAt(a addr.Rel) (Frame, error) {
	table := find(m.lineTables, a)
	if table == nil {
		return Frame{}, nil
	}
	rows, err := table.rows.get(table.decode)
	if r := find(rows, a); r != nil {
		return m.frameAt(r.position), nil
	}
	return Frame{}, err
}

func (t *lineTable) decode() ([]row, error) {
	const blockHeaderSize, lineSize, lineMask = 12, 8, 1<<24 - 1
	rows := make([]row, 0, len(t.blocks)/lineSize)
	c := cursor.New("line table", t.blocks)
	for c.Len() > 0 {
		file, count := c.U32(), c.U32()
		block := c.Sub(uint64(c.U32() - blockHeaderSize)) // columns may follow the lines
		for ; count > 0 && block.Err() == nil; count-- {
			offset, line := block.U32(), block.U32()&lineMask
			if offset < t.size() {
				rows = append(rows, row{extent{t.start + addr.Rel(offset), t.end}, position{file, line}})
			}
		}
		if block.Err() != nil {
			return nil, block.Err()
		}
	}
	// Each file has its own blocks. A row lasts until the next of any file, so of several at one address the last counts.
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.start, b.start) })
	return rows, nil
}

func (m *module) frameAt(p position) Frame {
	c := cursor.At("file checksums", m.checksums, uint64(p.file))
	name := c.U32()
	if c.Err() != nil {
		return Frame{}
	}
	if p.line == alwaysStepInto || p.line == neverStepInto {
		p.line = 0
	}
	file, _ := m.reader.files.get(name, func() (string, error) { return m.reader.streams.String(name), nil })
	return Frame{File: file, Line: p.line}
}

func (m *module) readOrigins() (map[uint32]position, error) {
	const withExtraFiles = 1
	origins := map[uint32]position{}
	for _, data := range m.inlineeLines {
		c := cursor.New("inlinee lines", data)
		for signature := c.U32(); c.Len() > 0; {
			id, origin := c.U32(), position{c.U32(), c.U32()}
			if signature == withExtraFiles {
				c.Skip(4 * uint64(c.U32()))
			}
			if _, seen := origins[id]; !seen {
				origins[id] = origin
			}
		}
		if c.Err() != nil {
			return nil, c.Err()
		}
	}
	return origins, nil
}
