package dwarf

import (
	"sync"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// maxTextSize bounds the names and paths of one location. The longest mangled names have some hundred kilobytes.
const maxTextSize = 16 << 20

// The unit types whose headers have more fields (7.5.1).
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// unit is a compilation unit. The fields above mu never change once it is open.
type unit struct {
	encoding
	file         *file
	content      cursor.Cursor // ends where the unit does
	offset, root uint64        // of its header and its first entry in .debug_info
	abbrevs      *abbrevTable

	language                               uint64
	base                                   uint64 // what range lists count from
	strOffsetsBase, addrBase, rnglistsBase uint64
	rangesBase                             uint64 // what a split unit's offsets into .debug_ranges count from
	dwoID                                  uint64
	compDir, stmtList                      value

	scopes   memo[uint64, []uint64] // see childScopes
	closures memo[uint64, []uint64] // see closuresIn

	mu                           sync.Mutex // guards the rest, and all that it leads to
	lines                        func() (*lineTable, error)
	outerFunctions, allFunctions func() (spans[uint64], error)
	entries                      func() *unit // the unit that has the functions: a skeleton's split unit, or else this one
	bodies                       map[uint64]*body
	names                        map[ref]Frame // without a place
}

// ref names an entry in any unit of any file. The zero ref names none.
type ref struct {
	unit   *unit
	offset uint64
}

func (f *file) openUnit(offset uint64) (*unit, error) {
	u := &unit{file: f, offset: offset, encoding: encoding{unlinked: f.unlinked}}
	abbrevOffset := u.readHeader()
	err := u.content.Err()
	if err != nil {
		return nil, err
	}
	if u.abbrevs, err = f.abbrevs.get(abbrevKey{abbrevOffset, u.encoding}, f.readAbbrevs); err != nil {
		return nil, err
	}
	var root entry
	if err := u.entryAt(u.root, &root); err != nil {
		return nil, err
	}
	u.language, u.compDir, u.stmtList = root.get(atLanguage).n, root.get(atCompDir), root.get(atStmtList)
	u.strOffsetsBase, u.addrBase = root.get(atStrOffsetsBase).n, root.get(atAddrBase).n
	u.rnglistsBase = root.get(atRnglistsBase).n
	if root.has(atDWOID) {
		u.dwoID = root.get(atDWOID).n
	}
	if f.skeleton != nil {
		err = u.inherit(f.skeleton)
	} else {
		u.base, err = u.address(root.get(atLowPC))
	}
	if err != nil {
		return nil, err
	}
	u.entries = sync.OnceValue(u.findSplit)
	u.lines = sync.OnceValues(u.readLines)
	u.outerFunctions = sync.OnceValues(func() (spans[uint64], error) { return u.listFunctions(false) })
	u.allFunctions = sync.OnceValues(func() (spans[uint64], error) { return u.listFunctions(true) })
	return u, nil
}

func (u *unit) readHeader() (abbrevOffset uint64) {
	info := u.file.info.at(u.offset)
	u.content, u.offsetSize = contribution(&info)
	c := &u.content
	u.version = readVersion(c)
	if u.version < 5 {
		abbrevOffset = c.Uint(int(u.offsetSize))
		u.addrSize = readAddrSize(c)
	} else {
		kind := c.U8()
		u.addrSize = readAddrSize(c)
		abbrevOffset = c.Uint(int(u.offsetSize))
		switch kind {
		case unitSkeleton, unitSplitCompile:
			u.dwoID = c.U64()
		case unitType, unitSplitType:
			c.Skip(8 + uint64(u.offsetSize)) // type_signature, type_offset
		}
	}
	u.root = c.Pos()
	return abbrevOffset
}

func readVersion(c *cursor.Cursor) uint16 {
	version := c.U16()
	if version < 2 || version > 5 {
		c.Failf("DWARF version %d; skink reads 2 to 5", version)
	}
	return version
}

// tableEntry reads one element of an array of integers that starts at base.
func tableEntry(s *section, base, index uint64, size uint8) (uint64, error) {
	c := s.at(base)
	c.Skip(min(index, c.Len()) * uint64(size))
	return c.Uint(int(size)), c.Err()
}

func (u *unit) address(v value) (uint64, error) {
	if v.form.isAddrIndex() {
		return tableEntry(u.file.addr, u.addrBase, v.n, u.addrSize)
	}
	return v.n, nil
}

// text returns a string that was read from the section home. It is empty if it lies in a file that is missing.
func (u *unit) text(v value, home *section) (string, error) {
	var err error
	switch v.form {
	case formString:
	case formStrp:
		home = u.file.str
	case formLineStrp:
		home = u.file.lineStr
	case formStrpSup, formGNUStrpAlt:
		shared := u.file.shared()
		if shared == nil {
			return "", nil
		}
		home = shared.str
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		home = u.file.str
		if v.n, err = tableEntry(u.file.strOffsets, u.strOffsetsBase, v.n, u.offsetSize); err != nil {
			return "", err
		}
	default:
		return "", nil
	}
	c := home.at(v.n)
	c = c.Sub(min(c.Len(), maxTextSize))
	return string(c.CString()), c.Err()
}

// localOffset returns the target of a reference that counts from the unit's start.
func (u *unit) localOffset(v value) (uint64, bool) {
	return u.offset + v.n, formRef1 <= v.form && v.form <= formRefUdata
}

// follow resolves a reference. Those to type units and missing files lead nowhere.
func (u *unit) follow(v value) (ref, error) {
	if offset, ok := u.localOffset(v); ok {
		return ref{u, offset}, nil
	}
	var home *file
	switch v.form {
	case formRefAddr:
		if v.n >= u.offset && v.n < u.content.Pos()+u.content.Len() { // dsymutil uses this form within a unit too
			return ref{u, v.n}, nil
		}
		home = u.file
	case formRefSup4, formRefSup8, formGNURefAlt:
		home = u.file.shared()
	}
	if home == nil {
		return ref{}, nil
	}
	target, err := home.unitAround(v.n)
	return ref{target, v.n}, err
}
