package pdb

import (
	"fmt"
	"strings"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// importList is the IDs that a module takes from one other, as link-time code generation inlines across modules.
type importList struct {
	module uint32 // its name, in the table of strings
	ids    []byte // as that module numbers them
}

// globalID returns the place in the IPI stream of a function that an inline site names.
func (m *module) globalID(id uint32) (uint32, error) {
	const imported, listShift, listMask, indexMask = 1 << 31, 20, 1<<11 - 1, 1<<20 - 1
	if id&imported == 0 {
		return id, nil
	}
	lists, err := m.importLists.get(m.readImports)
	if err != nil {
		return 0, err
	}
	if n := int(id >> listShift & listMask); n < len(lists) {
		c := cursor.At("cross-module imports", lists[n].ids, 4*uint64(id&indexMask))
		local := c.U32()
		exports, err := m.exportsOf(m.reader.streams.String(lists[n].module))
		if global, ok := exports[local]; ok && c.Err() == nil || err != nil {
			return global, err
		}
	}
	return 0, fmt.Errorf("no module exports the inlined function %#x", id)
}

func (m *module) readImports() ([]importList, error) {
	var lists []importList
	c := cursor.New("cross-module imports", m.imports)
	for c.Len() > 0 {
		lists = append(lists, importList{c.U32(), c.Bytes(4 * uint64(c.U32()))})
	}
	return lists, c.Err()
}

func (l *layout) exportsOf(name string) (map[uint32]uint32, error) {
	index, ok := l.byName()[strings.ToLower(name)]
	if !ok {
		return nil, nil
	}
	m, err := l.module(index)
	if m == nil {
		return nil, err
	}
	return m.exported.get(func() (map[uint32]uint32, error) {
		exports := make(map[uint32]uint32, len(m.exports)/8)
		c := cursor.New("cross-module exports", m.exports)
		for c.Len() > 0 {
			local, global := c.U32(), c.U32()
			exports[local] = global
		}
		return exports, c.Err()
	})
}
