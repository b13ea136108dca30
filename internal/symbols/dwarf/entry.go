package dwarf

import "github.com/skink-profiler/skink/internal/base/cursor"

// maxDepth bounds how deeply entries nest. Recursive templates and inlining reach some hundreds.
const maxDepth = 4096

// entry is a debugging information entry (DIE). Only the values that its abbreviation has are valid.
type entry struct {
	*abbrev
	values [attributeCount]value
}

// get returns an attribute, or the zero value if the entry lacks it.
func (e *entry) get(a attribute) value {
	if !e.has(a) {
		return value{}
	}
	return e.values[a]
}

// walker moves through a unit's entries. After next, call read or skip, or else skipTree.
type walker struct {
	cursor.Cursor
	unit *unit
}

func (u *unit) walk(offset uint64) walker {
	w := walker{u.content, u}
	if offset < u.root {
		w.Failf("a reference to %#x, before the unit's entries", offset)
	}
	w.SeekTo(offset)
	return w
}

func (u *unit) entryAt(offset uint64, e *entry) error {
	w := u.walk(offset)
	w.readNext(e)
	return w.Err()
}

// next starts an entry. It returns nil at the end of a list of siblings or of the unit, and after a failure.
func (w *walker) next() *abbrev {
	if w.Len() == 0 {
		return nil
	}
	code := w.ULEB()
	if code == 0 {
		return nil
	}
	a := w.unit.abbrevs.find(code)
	if a == nil {
		w.Failf("unknown abbreviation %d", code)
	}
	return a
}

// readNext reads an entry that must be there.
func (w *walker) readNext(e *entry) {
	a := w.next()
	if a == nil {
		w.Failf("an entry is missing")
		a = new(abbrev)
	}
	w.read(a, e)
}

func (w *walker) fields(a *abbrev) []field {
	return w.unit.abbrevs.fields[a.firstField:][:a.fieldCount]
}

func (w *walker) read(a *abbrev, e *entry) {
	e.abbrev = a
	for _, f := range w.fields(a) {
		switch {
		case f.isRun:
			w.Skip(uint64(f.n))
		case f.form == formImplicitConst:
			e.values[f.attribute] = value{f.form, uint64(f.n)}
		default:
			e.values[f.attribute] = w.unit.read(&w.Cursor, f.form)
		}
	}
}

// skip passes over an entry's values.
func (w *walker) skip(a *abbrev) {
	if a.size != variable {
		w.Skip(uint64(a.size))
		return
	}
	w.sibling(a)
}

// sibling passes over an entry's values, and returns the offset of its next sibling if it states one.
func (w *walker) sibling(a *abbrev) (offset uint64, ok bool) {
	for _, f := range w.fields(a) {
		if f.isRun {
			w.Skip(uint64(f.n))
		} else if v := w.unit.read(&w.Cursor, f.form); f.attribute == atSibling {
			offset, ok = w.unit.localOffset(v)
		}
	}
	return offset, ok && offset > w.Pos()
}

// skipTree passes over an entry and all that it holds.
func (w *walker) skipTree(a *abbrev) {
	for depth := 0; ; a = w.next() {
		if a == nil {
			depth--
		} else if w.leap(a) {
			depth++
		}
		if depth == 0 {
			return
		}
	}
}

// leap passes over an entry, and over its children too if that is free. It reports whether they come next.
func (w *walker) leap(a *abbrev) bool {
	if !a.hasChildren || !a.has(atSibling) {
		w.skip(a)
		return a.hasChildren
	}
	offset, ok := w.sibling(a)
	if ok {
		w.SeekTo(offset)
	}
	return !ok
}
