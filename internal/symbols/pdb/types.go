package pdb

import (
	"errors"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Kinds of type records.
const (
	lfModifier   = 0x1001
	lfPointer    = 0x1002
	lfProcedure  = 0x1008
	lfMFunction  = 0x1009
	lfArray      = 0x1503
	lfClass      = 0x1504
	lfStructure  = 0x1505
	lfUnion      = 0x1506
	lfEnum       = 0x1507
	lfInterface  = 0x1519
	lfClass2     = 0x1608
	lfStructure2 = 0x1609
	lfUnion2     = 0x160a
	lfInterface2 = 0x160b
)

const (
	firstRecord = 0x1000 // lower indexes spell out a built-in type
	nullptrType = 0x0103

	// Types refer to each other, so that a few records can stand for gigabytes of text.
	maxTypeRecords = 2048
	maxNameLength  = 16 << 10
)

type builtIn struct {
	name string
	size uint64
}

var builtIns = map[uint32]builtIn{
	0x03: {"void", 0}, 0x08: {"HRESULT", 4}, 0x30: {"bool", 1},
	0x10: {"signed char", 1}, 0x20: {"unsigned char", 1}, 0x68: {"signed char", 1}, 0x69: {"unsigned char", 1},
	0x70: {"char", 1}, 0x71: {"wchar_t", 2}, 0x7a: {"char16_t", 2}, 0x7b: {"char32_t", 4}, 0x7c: {"char8_t", 1},
	0x11: {"short", 2}, 0x21: {"unsigned short", 2}, 0x72: {"short", 2}, 0x73: {"unsigned short", 2},
	0x12: {"long", 4}, 0x22: {"unsigned long", 4}, 0x74: {"int", 4}, 0x75: {"unsigned int", 4},
	0x13: {"long long", 8}, 0x23: {"unsigned long long", 8}, 0x76: {"long long", 8}, 0x77: {"unsigned long long", 8},
	0x14: {"__int128", 16}, 0x24: {"unsigned __int128", 16}, 0x78: {"__int128", 16}, 0x79: {"unsigned __int128", 16},
	0x46: {"_Float16", 2}, 0x40: {"float", 4}, 0x41: {"double", 8}, 0x42: {"long double", 10}, 0x43: {"__float128", 16},
}

// speller writes types as the demangler of Itanium names does: char const*, int (*)(int).
type speller struct {
	types           *typeTable
	records, length int // spent so far
	err             error
}

// spelling is a type's text on each side of where a declaration would have the name.
type spelling struct {
	left, right string
	binds       bool // right binds tighter than a pointer would, as that of a function or an array does
}

func (s spelling) String() string {
	if s.binds {
		return s.left + " " + s.right
	}
	return s.left + s.right
}

var unknownType = spelling{left: "?"}

func (s *speller) exhausted() bool { return s.records > maxTypeRecords || s.length > maxNameLength }

func (s *speller) note(c *cursor.Cursor) {
	if s.err == nil {
		s.err = c.Err()
	}
}

// parameters returns what follows a function's name, or "" if the type is not that of a function.
func (s *speller) parameters(function uint32) string {
	if function < firstRecord {
		return ""
	}
	kind, c := s.types.record(function)
	defer s.note(&c)
	if kind != lfProcedure && kind != lfMFunction {
		return ""
	}
	return s.function(kind, &c, false).right
}

func (s *speller) spell(index uint32) spelling {
	if s.records++; s.exhausted() {
		return spelling{left: "…"}
	}
	if index < firstRecord {
		return spellBuiltIn(index)
	}
	kind, c := s.types.record(index)
	defer s.note(&c)
	switch kind {
	case lfModifier:
		t := s.spell(c.U32())
		flags := c.U16()
		t.left += qualifiers(flags&1 != 0, flags&2 != 0)
		return t
	case lfPointer:
		return s.pointer(&c, true)
	case lfProcedure, lfMFunction:
		return s.function(kind, &c, true)
	case lfArray:
		element := c.U32()
		c.Skip(4) // the type of an index
		t, count := s.spell(element), ""
		// The record has a size in bytes, and that of a class is not at hand.
		if size, each := numeric(&c), builtIns[s.unqualified(element)].size; size > 0 && each > 0 {
			count = strconv.FormatUint(size/each, 10)
		}
		return spelling{t.left, "[" + count + "]" + t.right, true}
	}
	if name := tagName(kind, &c); name != nil {
		s.length += len(name)
		return spelling{left: tidy(string(name))}
	}
	return unknownType
}

func spellBuiltIn(index uint32) spelling {
	const kindMask = 0xff // the bits above tell a pointer
	t, known := builtIns[index&kindMask]
	switch {
	case index == nullptrType:
		return spelling{left: "decltype(nullptr)"}
	case !known:
		return unknownType
	case index > kindMask:
		return spelling{left: t.name + "*"}
	}
	return spelling{left: t.name}
}

func qualifiers(isConst, isVolatile bool) (text string) {
	if isConst {
		text = " const"
	}
	if isVolatile {
		text += " volatile"
	}
	return text
}

// Bits of a pointer's attributes.
const (
	pointerVolatile = 1 << 9
	pointerConst    = 1 << 10
	thisIsLValue    = 1 << 20
	thisIsRValue    = 1 << 21
)

func (s *speller) pointer(c *cursor.Cursor, qualified bool) spelling {
	const reference, toData, toMethod, rValueReference = 1, 2, 3, 4
	t, attributes, mark := s.spell(c.U32()), c.U32(), "*"
	switch attributes >> 5 & 7 {
	case reference:
		mark = "&"
	case rValueReference:
		mark = "&&"
	case toData, toMethod:
		if mark = s.spell(c.U32()).left + "::*"; !t.binds {
			mark = " " + mark
		}
	}
	if qualified {
		mark += qualifiers(attributes&pointerConst != 0, attributes&pointerVolatile != 0)
	}
	switch {
	case !t.binds:
		return spelling{left: t.left + mark, right: t.right}
	case strings.HasPrefix(t.right, "["):
		return spelling{left: t.left + " (" + mark, right: ") " + t.right}
	}
	return spelling{left: t.left + " (" + mark, right: ")" + t.right}
}

func (s *speller) function(kind uint16, c *cursor.Cursor, withResult bool) spelling {
	result, this := c.U32(), uint32(0)
	if kind == lfMFunction {
		c.Skip(4) // the class
		this = c.U32()
	}
	c.Skip(4) // calling convention, attributes and count
	_, list := s.types.record(c.U32())
	defer s.note(&list)
	var parameters []string
	for count := list.U32(); count > 0 && list.Len() > 0 && !s.exhausted(); count-- {
		parameters = append(parameters, s.parameter(list.U32()))
	}
	var t spelling
	if withResult {
		t = s.spell(result)
	}
	return spelling{t.left, "(" + strings.Join(parameters, ", ") + ")" + s.methodQualifiers(this) + t.right, true}
}

// parameter leaves out a const of the parameter itself, which is no part of a function's signature.
func (s *speller) parameter(index uint32) string {
	if s.records++; index == 0 {
		return "..."
	}
	if index = s.unqualified(index); index >= firstRecord {
		if kind, c := s.types.record(index); kind == lfPointer {
			return s.pointer(&c, false).String()
		}
	}
	return s.spell(index).String()
}

func (s *speller) unqualified(index uint32) uint32 {
	if index >= firstRecord {
		if kind, c := s.types.record(index); kind == lfModifier {
			return c.U32()
		}
	}
	return index
}

func (s *speller) methodQualifiers(this uint32) (text string) {
	if this < firstRecord {
		return ""
	}
	kind, c := s.types.record(this)
	if kind != lfPointer {
		return ""
	}
	class, attributes := c.U32(), c.U32()
	if kind, c = s.types.record(class); kind == lfModifier {
		c.Skip(4)
		flags := c.U16()
		text = qualifiers(flags&1 != 0, flags&2 != 0)
	}
	switch {
	case attributes&thisIsLValue != 0:
		text += " &"
	case attributes&thisIsRValue != 0:
		text += " &&"
	}
	return text
}

// tagName returns the qualified name of a class, a union or an enumeration, or else nil.
func tagName(kind uint16, c *cursor.Cursor) []byte {
	var fixed uint64 // the bytes before the numbers, which are the size and in newer records the count of members
	var numbers int
	switch kind {
	case lfClass, lfStructure, lfInterface:
		fixed, numbers = 16, 1
	case lfClass2, lfStructure2, lfInterface2:
		fixed, numbers = 16, 2
	case lfUnion:
		fixed, numbers = 8, 1
	case lfUnion2:
		fixed, numbers = 8, 2
	case lfEnum:
		fixed = 12
	default:
		return nil
	}
	c.Skip(fixed)
	for range numbers {
		numeric(c)
	}
	return c.CString()
}

// numeric reads a number that is either small or says how it is stored.
func numeric(c *cursor.Cursor) uint64 {
	const lfChar, lfShort, lfUShort, lfLong, lfULong, lfQuad, lfUQuad = 0x8000, 0x8001, 0x8002, 0x8003, 0x8004, 0x8009, 0x800a
	switch kind := c.U16(); kind {
	case lfChar:
		return c.Uint(1)
	case lfShort, lfUShort:
		return c.Uint(2)
	case lfLong, lfULong:
		return c.Uint(4)
	case lfQuad, lfUQuad:
		return c.Uint(8)
	default:
		if kind > lfChar {
			c.Fail(errors.New("a size that is no integer"))
		}
		return uint64(kind)
	}
}
