package pdb

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// Kinds of ID records.
const (
	lfFuncID   = 0x1601
	lfMFuncID  = 0x1602
	lfStringID = 0x1605
)

// procedureName builds a name from the procedure's own records where it can. A public symbol
// would be spelled unlike the inlined copies, and after folding may be another function's.
func (m *module) procedureName(h header) (string, error) {
	name := string(h.name)
	if h.kind == sThunk32 {
		return cmp.Or(m.reader.onlyPublicAt(h.start), name), nil
	}
	if !m.isCPP {
		return name, nil
	}
	if !m.hasTypes {
		if public := m.reader.onlyPublicAt(h.start); strings.HasPrefix(public, "?") {
			return public, nil
		}
		return tidy(name), nil
	}
	if (h.kind == sGProc32 || h.kind == sGProc32ID) && m.reader.isExternC(name, h) {
		return name, nil
	}
	function, err := h.typeIndex, error(nil)
	if (h.kind == sGProc32ID || h.kind == sLProc32ID) && function != 0 {
		_, function, err = m.reader.functionID(function)
	}
	parameters, typeErr := m.reader.parameters(function)
	return tidy(name) + parameters, cmp.Or(err, typeErr)
}

func (r *Reader) onlyPublicAt(a addr.Rel) (only string) {
	p, err := r.publics()
	if err != nil {
		return ""
	}
	for name := range p.namesAt(a) {
		if only != "" {
			return ""
		}
		only = name
	}
	return only
}

// isExternC reports whether the linker knows a function by its plain name.
func (r *Reader) isExternC(name string, h header) bool {
	if strings.ContainsAny(name, ":<") {
		return false
	}
	p, err := r.publics()
	if err != nil {
		return false
	}
	for public := range p.namesAt(h.start) {
		if public == name {
			return true
		}
	}
	return false
}

// inlinee is what an inlined function's name depends on.
type inlinee struct {
	id              uint32
	isCPP, hasTypes bool
}

func (m *module) inlineeName(id uint32) (string, error) {
	id, err := m.globalID(id)
	if err != nil {
		return "", err
	}
	return m.reader.inlinees.get(inlinee{id, m.isCPP, m.hasTypes}, func() (string, error) {
		name, function, err := m.reader.functionID(id)
		if err != nil || !m.isCPP {
			return name, err
		}
		var parameters string
		if m.hasTypes {
			parameters, err = m.reader.parameters(function)
		}
		return tidy(name) + parameters, err
	})
}

// functionID returns the qualified name and the type of a function in the IPI stream.
func (r *Reader) functionID(id uint32) (name string, function uint32, err error) {
	ids, err := r.ids()
	if err != nil {
		return "", 0, err
	}
	kind, c := ids.record(id)
	if kind != lfFuncID && kind != lfMFuncID {
		c.Failf("record %#x is not a function", id)
	}
	owner, function, name := c.U32(), c.U32(), string(c.CString())
	if c.Err() != nil || owner == 0 {
		return name, function, c.Err()
	}
	var scope string
	if kind == lfFuncID {
		scope, err = stringID(ids, owner)
	} else {
		scope, err = r.className(owner)
	}
	if scope == "" {
		return name, function, err
	}
	switch name { // MSVC's words for them
	case "{ctor}":
		name = lastName(scope)
	case "{dtor}":
		name = "~" + lastName(scope)
	}
	return scope + "::" + name, function, err
}

func (r *Reader) className(index uint32) (string, error) {
	types, err := r.types()
	if err != nil {
		return "", err
	}
	kind, c := types.record(index)
	name := tagName(kind, &c)
	return string(name), c.Err()
}

// stringID returns a string, of which a long one has its beginning in a list of others.
func stringID(ids *typeTable, id uint32) (string, error) {
	kind, c := ids.record(id)
	if kind != lfStringID {
		return "", c.Err()
	}
	var text []byte
	if pieces := c.U32(); pieces != 0 {
		_, list := ids.record(pieces)
		for count := list.U32(); count > 0 && list.Len() > 0 && len(text) < maxNameLength; count-- {
			_, piece := ids.record(list.U32())
			piece.Skip(4)
			text = append(text, piece.CString()...)
		}
	}
	text = append(text, c.CString()...)
	return string(text), c.Err()
}

func (r *Reader) parameters(function uint32) (string, error) {
	return r.signature.get(function, func() (string, error) {
		types, err := r.types()
		if err != nil {
			return "", err
		}
		s := speller{types: types}
		if text := s.parameters(function); s.err == nil {
			return text, nil
		}
		return "", s.err
	})
}

// lastName returns a class's name without its scope. Like MSVC's procedures, it keeps the template arguments.
func lastName(class string) string {
	depth := 0
	for i := len(class) - 1; i > 0; i-- {
		switch class[i] {
		case '>':
			depth++
		case '<':
			depth--
		case ':':
			if depth == 0 {
				return class[i+1:]
			}
		}
	}
	return class
}

const anonymous = "(anonymous namespace)"

// respellings lead from how Microsoft's tools write a name to how skink's other C++ names read.
var respellings = strings.NewReplacer(
	"`anonymous namespace'", anonymous, "`anonymous-namespace'", anonymous,
	"operator,", "operator,",
	"<__int64", "<long long", ",__int64", ", long long", "unsigned __int64", "unsigned long long",
	", ", ", ", " ,", ", ", ",", ", ",
	" *", "*", " &", "&",
)

// Clang calls a lambda after its place. The folder would make its name differ from one build to the next.
var folderOfUnnamed = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\b(?:lambda|unnamed \w+|anonymous \w+) at )[^'<>]*[/\\]`)
})

func tidy(name string) string {
	// In the scope of an inlined function, MSVC calls an anonymous namespace ?A0x and 8 digits.
	const hashed, hashedLength = "?A0x", 12
	if strings.Contains(name, hashed) {
		scopes := strings.Split(name, "::")
		for i, scope := range scopes {
			if len(scope) == hashedLength && strings.HasPrefix(scope, hashed) {
				scopes[i] = anonymous
			}
		}
		name = strings.Join(scopes, "::")
	}
	if strings.Contains(name, " at ") {
		name = folderOfUnnamed().ReplaceAllString(name, "$1")
	}
	if !strings.ContainsAny(name, "`,*&<") {
		return name
	}
	return respellings.Replace(name)
}
