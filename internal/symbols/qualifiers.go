package symbols

import (
	"cmp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// The qualifiers of a dependent name, such as std::is_signed<T> in sr3std9is_signedIT_EE5value, are no candidates for
// substitution (Itanium C++ ABI, 5.1.6). The demangler counts a template among them as one, so every later S2_ and its like
// stands for the wrong type. It reads the same bytes rightly as a member of a braced list: {mark, std, is_signed<T>}.value.
const (
	qualifierMark   = "$sr"
	qualifiersStart = "dtil3" + qualifierMark
	maxQualified    = 64 // each costs a reading of the whole name
)

// demangleQualified is demangle.ToString with that mended.
func demangleQualified(name string, options ...demangle.Option) (string, error) {
	if listed := qualifiersAsLists(name); listed != name {
		// It fails for older GCCs, which end no qualifiers with E, and do count them.
		if tree, err := demangle.ToAST(listed, options...); err == nil {
			if text := demangle.ASTToString(restoreQualifiers(tree), options...); !strings.Contains(text, qualifierMark) {
				return text, nil
			}
		}
	}
	return demangle.ToString(name, options...)
}

func qualifiersAsLists(name string) string {
	if !strings.HasPrefix(name, "_Z") {
		return name
	}
	listed := name
	for end, tried := len(name), 0; tried < maxQualified; {
		if end = strings.LastIndex(name[:end], "sr"); end < 0 {
			break
		}
		if _, _, ok := cutIdentifier(name[end+2:]); !ok {
			continue
		}
		// Only inside an identifier can any other letters take their place.
		tried++
		if _, err := demangle.ToAST(name[:end] + "zz" + name[end+2:]); err != nil {
			listed = listed[:end] + qualifiersStart + listed[end+2:]
		}
	}
	return listed
}

func restoreQualifiers(tree demangle.AST) demangle.AST {
	visits := 0 // the tree shares its parts, and so can be huge
	tooLarge := func(demangle.AST) bool {
		visits++
		return visits > maxDemangled
	}
	return cmp.Or(tree.Copy(asQualified, tooLarge), tree)
}

// asQualified returns nil for anything but a member of a marked list.
func asQualified(a demangle.AST) demangle.AST {
	member, ok := a.(*demangle.Binary)
	if !ok {
		return nil
	}
	list, ok := member.Left.(*demangle.InitializerList)
	if !ok {
		return nil
	}
	levels, ok := list.Exprs.(*demangle.ExprList)
	if !ok || len(levels.Exprs) < 2 {
		return nil
	}
	if mark, ok := levels.Exprs[0].(*demangle.Name); !ok || mark.Name != qualifierMark {
		return nil
	}
	scope := levels.Exprs[1]
	for _, level := range levels.Exprs[2:] {
		scope = &demangle.Qualified{Scope: scope, Name: level}
	}
	return &demangle.Qualified{Scope: scope, Name: member.Right}
}
