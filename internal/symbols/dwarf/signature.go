package dwarf

import (
	"errors"
	"strings"
)

const maxSignatureSteps = 1024

var errUnspelled = errors.New("the entries do not tell how the demangler spells it")

// speller writes C++ names and types as the demangler does, so that a function has one name whether it is inlined or not.
type speller struct{ namer }

// signatureOf returns nothing for a C function, and for one with a type that it cannot spell.
func signatureOf(function ref) string {
	s := speller{namer{steps: maxSignatureSteps}}
	if text := s.qualified(function, true); s.err == nil && strings.Contains(text, "(") {
		return text
	}
	return ""
}

func (s *speller) giveUp() string {
	if s.err == nil {
		s.err = errUnspelled
	}
	return ""
}

// qualified spells a function, a namespace or a named type, with its scope. Only a template states its result, and not as a scope.
func (s *speller) qualified(r ref, withResult bool) string {
	var name, result string
	var declaration ref
	var e entry
	external, mangled := false, false
	for ; r.unit != nil && s.read(r, &e); r, s.err = r.unit.follow(e.get(atOrigin)) {
		if name == "" {
			name = s.text(r.unit, e.get(atName))
		}
		if s.err != nil {
			break
		}
		declaration, external, mangled = r, external || e.has(atExternal), mangled || e.has(atLinkageName)
	}
	if s.err != nil || declaration.unit == nil || !declaration.unit.abbrevs.hasTypes {
		return s.giveUp()
	}
	scope := s.scopeOf(declaration)
	switch {
	case e.tag == tagSubprogram && external && !mangled && !s.isType(scope) && !s.isAnonymous(scope):
		return name // main, or extern "C"
	case e.tag == tagSubprogram:
		base, _, isTemplate := strings.Cut(name, "<")
		if isTemplate = isTemplate && !strings.HasPrefix(base, "operator"); !isTemplate {
			base = name
		}
		if e.has(atRefQualifier) || !isPlainFunction(base) {
			return s.giveUp()
		}
		if isTemplate {
			name = base + s.respelled(name[len(base):])
		}
		if isTemplate && withResult && !s.isCalled(scope, base) { // a constructor has none
			result = s.result(declaration) + " "
		}
		list, qualifiers := s.parameters(declaration)
		name += list + qualifiers
	case name != "":
		name = s.respelled(strings.TrimPrefix(name, "typedef __va_list_tag "))
	case e.tag == tagNamespace:
		name = anonymous(e.tag)
	case e.tag == tagStructureType && s.isFunction(scope):
		name = s.closure(declaration)
	default:
		return s.giveUp()
	}
	if scope.unit != nil {
		name = s.qualified(scope, false) + "::" + name
	}
	return result + abbreviations.Replace(name)
}

// isPlainFunction is false for conversions, for templates of operators, and for what the compiler names.
func isPlainFunction(name string) bool {
	if symbol, ok := strings.CutPrefix(name, "operator"); ok && strings.Trim(symbol, "+-*/%^&|~!=<>,()[]") == "" {
		return true
	}
	return name != "" && !strings.ContainsAny(name, "< .") && !strings.HasPrefix(name, "_GLOBAL_") && !strings.HasPrefix(name, "__tcf_") && name != "_FUN"
}

// isCalled reports whether an entry has a name, apart from its template's arguments.
func (s *speller) isCalled(r ref, name string) bool {
	var e entry
	return r.unit != nil && s.read(r, &e) && strings.HasPrefix(s.text(r.unit, e.get(atName))+"<", name+"<")
}

// result spells what a function returns, or what a pointer leads to.
func (s *speller) result(r ref) string {
	bare, qualifiers := s.unqualified(s.target(r))
	if text := s.bareType(bare); !strings.HasSuffix(text, ")") { // a pointer to a function would go around the name
		return text + qualifiers
	}
	return s.giveUp()
}

func (s *speller) tagOf(r ref) tag {
	var e entry
	if r.unit == nil || !s.read(r, &e) {
		return 0
	}
	return e.tag
}

func (s *speller) isFunction(r ref) bool { return s.tagOf(r) == tagSubprogram }
func (s *speller) isType(r ref) bool     { return r.unit != nil && s.tagOf(r) != tagNamespace }

// isAnonymous reports whether a namespace is, or is in, one without a name.
func (s *speller) isAnonymous(r ref) bool {
	var e entry
	return r.unit != nil && s.read(r, &e) && (!e.has(atName) || s.isAnonymous(s.scopeOf(r)))
}

// parameters spells a function's list, and the qualifiers of its object.
func (s *speller) parameters(function ref) (list, qualifiers string) {
	children, err := function.unit.children(function.offset)
	if err != nil {
		return s.giveUp(), ""
	}
	var types []string
	var e entry
	hasObject := false
	for _, child := range children {
		switch err := function.unit.entryAt(child, &e); {
		case err != nil || e.tag == tagParameterPack || e.tag == tagFormalParameter && !e.has(atType):
			return s.giveUp(), ""
		case e.tag == tagEllipsis && (len(types) == 0 || types[len(types)-1] != "..."):
			types = append(types, "...")
		case e.tag != tagFormalParameter:
		case !e.has(atArtificial):
			bare, _ := s.unqualified(s.target(ref{function.unit, child}))
			types = append(types, s.bareType(bare))
		case !hasObject: // this
			hasObject = true
			pointer, _ := s.unqualified(s.target(ref{function.unit, child}))
			_, qualifiers = s.unqualified(s.target(pointer))
		}
	}
	return "(" + strings.Join(types, ", ") + ")", qualifiers
}

// target returns an entry's type. The zero ref is void.
func (s *speller) target(r ref) (target ref) {
	var e entry
	if r.unit == nil || !s.read(r, &e) || !e.has(atType) {
		return ref{}
	}
	if target, s.err = r.unit.follow(e.get(atType)); target.unit == nil {
		s.giveUp()
	}
	return target
}

// unqualified looks through typedefs, const and volatile, and spells the last two.
func (s *speller) unqualified(r ref) (bare ref, qualifiers string) {
	var constant, volatile string
	for ; ; r = s.target(r) {
		switch s.tagOf(r) {
		case tagConstType:
			constant = " const"
		case tagVolatileType:
			volatile = " volatile"
		case tagRestrictType:
		case tagTypedef:
			if s.isNameless(s.target(r)) { // the typedef is its name
				return r, constant + volatile
			}
		default:
			return r, constant + volatile
		}
	}
}

func (s *speller) isNameless(r ref) bool {
	var e entry
	return r.unit != nil && s.read(r, &e) && !e.has(atName) && !e.has(atOrigin) && e.tag != tagNamespace && anonymous(e.tag) != ""
}

func (s *speller) bareType(r ref) string {
	switch t := s.tagOf(r); t {
	case 0:
		return "void"
	case tagPointerType, tagReferenceType, tagRvalueReferenceType:
		bare, _ := s.unqualified(s.target(r))
		switch s.tagOf(bare) {
		case tagReferenceType, tagRvalueReferenceType:
			return s.giveUp()
		case tagSubroutineType:
			list, _ := s.parameters(bare)
			return s.result(bare) + " (" + declarators[t] + ")" + list
		}
		return s.result(r) + declarators[t]
	case tagBaseType, tagClassType, tagStructureType, tagUnionType, tagEnumerationType, tagTypedef:
		return s.qualified(r, false)
	}
	return s.giveUp()
}

var declarators = map[tag]string{tagPointerType: "*", tagReferenceType: "&", tagRvalueReferenceType: "&&"}

// abbreviations are the types that a symbol has a code for.
var abbreviations = strings.NewReplacer(
	"std::basic_ostream<char, std::char_traits<char> >", "std::ostream",
	"std::basic_istream<char, std::char_traits<char> >", "std::istream",
	"std::basic_iostream<char, std::char_traits<char> >", "std::iostream",
)

var integers = strings.NewReplacer(
	"long long unsigned int", "unsigned long long", "long long int", "long long", "long unsigned int", "unsigned long", "long int", "long",
	"short unsigned int", "unsigned short", "short int", "short", "__int128 unsigned", "unsigned __int128",
)

// respelled turns GCC's name for a type into the demangler's. It fails for a template's argument that is a number,
// whose type it does not state, or that is more than a type with const, pointers and references.
func (s *speller) respelled(name string) string {
	if strings.ContainsAny(name, "()[]{}'-") || strings.Contains(name, "volatile ") || strings.HasPrefix(name, "complex ") || strings.HasPrefix(name, "_Float") {
		return s.giveUp()
	}
	name = integers.Replace(name)
	var out strings.Builder
	owesConst := []bool{false} // for each depth of arguments
	for i := 0; i < len(name); i++ {
		depth := len(owesConst) - 1
		if i > 0 && (name[i-1] == '<' || strings.HasSuffix(name[:i], ", ")) {
			if name[i] >= '0' && name[i] <= '9' {
				return s.giveUp()
			}
			if strings.HasPrefix(name[i:], "const ") {
				owesConst[depth] = true
				i += len("const ") - 1
				continue
			}
		}
		closes := strings.HasPrefix(name[i:], " >")
		if owesConst[depth] && (closes || strings.IndexByte("*&,>", name[i]) >= 0) {
			out.WriteString(" const")
			if owesConst[depth] = false; closes {
				continue
			}
		}
		switch name[i] {
		case '<':
			owesConst = append(owesConst, false)
		case '>':
			owesConst = owesConst[:max(depth, 1)]
		}
		out.WriteByte(name[i])
	}
	return strings.ReplaceAll(strings.ReplaceAll(out.String(), "* >", "*>"), "& >", "&>")
}
