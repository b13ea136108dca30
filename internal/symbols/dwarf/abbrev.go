package dwarf

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// maxAttributes bounds the attributes of one entry. Compilers write about twenty at most.
const maxAttributes = 255

// tag is the kind of an entry (7.5.3).
type tag uint16

const (
	tagClassType           tag = 0x02
	tagEnumerationType     tag = 0x04
	tagFormalParameter     tag = 0x05
	tagLexicalBlock        tag = 0x0b
	tagMember              tag = 0x0d
	tagPointerType         tag = 0x0f
	tagReferenceType       tag = 0x10
	tagCompileUnit         tag = 0x11
	tagStructureType       tag = 0x13
	tagSubroutineType      tag = 0x15
	tagTypedef             tag = 0x16
	tagUnionType           tag = 0x17
	tagEllipsis            tag = 0x18 // unspecified_parameters
	tagInlinedSubroutine   tag = 0x1d
	tagModule              tag = 0x1e
	tagBaseType            tag = 0x24
	tagCatchBlock          tag = 0x25
	tagConstType           tag = 0x26
	tagSubprogram          tag = 0x2e
	tagTryBlock            tag = 0x32
	tagVariable            tag = 0x34
	tagVolatileType        tag = 0x35
	tagRestrictType        tag = 0x37
	tagNamespace           tag = 0x39
	tagRvalueReferenceType tag = 0x42
	tagSkeletonUnit        tag = 0x4a
	tagParameterPack       tag = 0x4108 // GNU_formal_parameter_pack
)

// attribute numbers the few attributes that lookups need, densely.
type attribute uint8

const (
	atIgnored attribute = iota
	atSibling
	atName
	atLinkageName
	atLowPC
	atHighPC
	atRanges
	atOrigin
	atCallFile
	atCallLine
	atLanguage
	atCompDir
	atStmtList
	atStrOffsetsBase
	atAddrBase
	atRnglistsBase
	atRangesBase
	atDWOName
	atDWOID
	atType
	atExternal
	atArtificial
	atRefQualifier
	atDeclLine
	atDeclColumn
	atProducer
	attributeCount
)

// attributeFor translates an attribute's code (7.5.4).
func attributeFor(code uint64, t tag) attribute {
	// Entries are passed over quicker if they lack these, so only those that need them have them.
	switch {
	case code == 0x49 && t != tagVariable && t != tagMember:
		return atType
	case code == 0x3b && t == tagStructureType:
		return atDeclLine
	case code == 0x39 && t == tagStructureType:
		return atDeclColumn
	}
	switch code {
	case 0x01:
		return atSibling
	case 0x03:
		return atName
	case 0x10:
		return atStmtList
	case 0x11:
		return atLowPC
	case 0x12:
		return atHighPC
	case 0x13:
		return atLanguage
	case 0x1b:
		return atCompDir
	case 0x25:
		return atProducer
	case 0x34:
		return atArtificial
	case 0x3f:
		return atExternal
	case 0x77, 0x78: // reference, rvalue_reference
		return atRefQualifier
	case 0x31, 0x47: // abstract_origin and specification both lead to the entry that says the rest
		return atOrigin
	case 0x55:
		return atRanges
	case 0x58:
		return atCallFile
	case 0x59:
		return atCallLine
	case 0x6e, 0x2007: // MIPS_linkage_name served before DWARF 4
		return atLinkageName
	case 0x72:
		return atStrOffsetsBase
	case 0x73, 0x2133: // GNU_addr_base
		return atAddrBase
	case 0x74:
		return atRnglistsBase
	case 0x76, 0x2130: // GNU_dwo_name
		return atDWOName
	case 0x2131: // GNU_dwo_id
		return atDWOID
	case 0x2132: // GNU_ranges_base
		return atRangesBase
	}
	return atIgnored
}

// attributeSet has a bit for each attribute.
type attributeSet uint32

func (s attributeSet) has(a attribute) bool { return s&(1<<a) != 0 }

// abbrev is the layout that a group of entries share.
type abbrev struct {
	attributeSet
	code        uint32
	firstField  uint32
	tag         tag
	size        int16 // of all its values, or variable
	fieldCount  uint8
	hasChildren bool
}

// hasCode reports whether such entries state addresses.
func (a *abbrev) hasCode() bool { return a.has(atLowPC) || a.has(atRanges) }

// field is one step in reading an entry: a value, or a run of ignored ones of fixed size.
type field struct {
	attribute attribute
	isRun     bool
	form      form
	n         uint32 // a run's length, or an implicit constant
}

// abbrevTable holds no pointers per abbreviation: a large program has millions of them.
type abbrevTable struct {
	abbrevs []abbrev // by code
	fields  []field
	// hasTypes is false after -g1 and its like, where no function seems to have parameters.
	hasTypes bool
}

type abbrevKey struct {
	offset uint64
	encoding
}

func (f *file) readAbbrevs(key abbrevKey) (*abbrevTable, error) {
	// Scratch space that suits most tables, so that only the exact copies reach the heap.
	abbrevs, fields := make([]abbrev, 0, 512), make([]field, 0, 4096)
	c := f.abbrev.at(key.offset)
	f.abbrev.charge(&c, 0)
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		a := abbrev{code: uint32(code), tag: tag(c.ULEB()), hasChildren: c.U8() != 0}
		fields = a.readFields(&c, key.encoding, fields)
		abbrevs = append(abbrevs, a)
	}
	f.abbrev.charge(&c, c.Pos()-min(key.offset, c.Pos()))
	t := &abbrevTable{slices.Clone(abbrevs), slices.Clone(fields), slices.ContainsFunc(abbrevs, func(a abbrev) bool { return a.tag == tagFormalParameter || a.tag == tagBaseType })}
	slices.SortFunc(t.abbrevs, func(a, b abbrev) int { return compareCode(a, uint64(b.code)) })
	return t, c.Err()
}

func (a *abbrev) readFields(c *cursor.Cursor, enc encoding, fields []field) []field {
	first := len(fields)
	for count := 0; ; count++ {
		code, form := c.ULEB(), readForm(c)
		if code == 0 && form == 0 {
			break
		}
		if count == maxAttributes {
			c.Failf("an entry with over %d attributes", maxAttributes)
		}
		next, size := field{attribute: attributeFor(code, a.tag), form: form}, enc.sizeOf(form)
		if form == formImplicitConst {
			next.n = uint32(c.SLEB())
		}
		a.attributeSet |= 1 << next.attribute
		if size == variable || a.size == variable {
			a.size = variable
		} else {
			a.size += int16(size)
		}
		switch {
		case next.attribute != atIgnored || size == variable:
			fields = append(fields, next)
		case len(fields) > first && fields[len(fields)-1].isRun:
			fields[len(fields)-1].n += uint32(size)
		case size > 0:
			fields = append(fields, field{isRun: true, n: uint32(size)})
		}
	}
	a.firstField, a.fieldCount = uint32(first), uint8(len(fields)-first)
	return fields
}

func compareCode(a abbrev, code uint64) int {
	return cmp.Compare(uint64(a.code), code)
}

func (t *abbrevTable) find(code uint64) *abbrev {
	// Compilers count from one, without gaps.
	if i := code - 1; i < uint64(len(t.abbrevs)) && uint64(t.abbrevs[i].code) == code {
		return &t.abbrevs[i]
	}
	if i, ok := slices.BinarySearchFunc(t.abbrevs, code, compareCode); ok {
		return &t.abbrevs[i]
	}
	return nil
}
