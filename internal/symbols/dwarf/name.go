package dwarf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxNameSteps bounds the entries that are read for one name, which ends cycles of references.
const maxNameSteps = 256

var (
	errNameSteps = errors.New(".debug_info: a function's name leads through too many entries")
	errTextSize  = errors.New(".debug_info: an address has too many megabytes of names")
)

// nameOf returns the name of a function that u's code holds or has inlined.
func (u *unit) nameOf(function ref) (Frame, error) {
	if name, ok := u.names[function]; ok {
		return name, nil
	}
	n := namer{steps: maxNameSteps, language: u.language}
	name := Frame{Name: n.name(function, true)}
	if n.err != nil {
		return Frame{}, n.err
	}
	if name.Name != "" && !strings.HasPrefix(name.Name, "_Z") && isCPP(u.language) {
		name.Signature = signatureOf(function)
	}
	if u.names == nil {
		u.names = map[ref]Frame{}
	}
	u.names[function] = name
	return name, nil
}

// namer works out one name. Its first error sticks.
type namer struct {
	language uint64 // of the unit that asks, for partial units, which state none
	steps    int
	size     int // of the strings read
	err      error
}

func (n *namer) read(r ref, e *entry) bool {
	if n.steps--; n.steps < 0 && n.err == nil {
		n.err = errNameSteps
	}
	if n.err == nil {
		n.err = r.unit.entryAt(r.offset, e)
	}
	return n.err == nil
}

func (n *namer) text(u *unit, v value) (s string) {
	if n.err == nil {
		s, n.err = u.text(v, u.file.info)
	}
	if n.size += len(s); n.size > maxTextSize {
		n.err = errTextSize
	}
	return s
}

// name follows an entry's origins to its declaration, whose place in the tree gives the scope.
func (n *namer) name(r ref, preferLinkage bool) string {
	var name string
	var declaration ref
	var e entry
	for ; r.unit != nil && n.read(r, &e); r, n.err = r.unit.follow(e.get(atOrigin)) {
		if preferLinkage {
			if linkage := n.text(r.unit, e.get(atLinkageName)); linkage != "" {
				return linkage
			}
		}
		if name == "" {
			name = n.text(r.unit, e.get(atName))
		}
		if n.err != nil {
			break
		}
		declaration = r
	}
	if n.err != nil || declaration.unit == nil {
		return ""
	}
	if name == "" && e.tag == tagStructureType {
		if i := slices.Index(n.closuresAround(declaration), declaration.offset); i >= 0 {
			name = fmt.Sprintf("{lambda#%d}", i+1)
		}
	}
	if name == "" {
		name = anonymous(e.tag)
	}
	if name == "" || !hasScopes(cmp.Or(declaration.unit.language, n.language)) {
		return name
	}
	if scope := n.scopeOf(declaration); scope.unit != nil {
		if prefix := n.name(scope, false); prefix != "" {
			return prefix + "::" + name
		}
	}
	return name
}

// anonymous names a scope that has no name, as the demangler would.
func anonymous(t tag) string {
	switch t {
	case tagNamespace:
		return "(anonymous namespace)"
	case tagClassType, tagStructureType, tagUnionType, tagEnumerationType:
		return "{unnamed type}"
	}
	return ""
}

// hasScopes reports whether a language (7.12) qualifies names with "::".
func hasScopes(language uint64) bool {
	const objectiveCPP, rust = 0x11, 0x1c
	return isCPP(language) || language == objectiveCPP || language == rust
}

func isCPP(language uint64) bool {
	switch language {
	case 0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a: // and its editions from 03 to 23
		return true
	}
	return false
}

// scopeOf returns the innermost namespace, type or function around an entry.
// Entries do not point to their parents, so it descends from the unit's root.
func (n *namer) scopeOf(r ref) (scope ref) {
	u := r.unit
	var e entry
	for parent := u.root; n.err == nil; {
		var children []uint64
		children, n.err = u.scopes.get(parent, u.childScopes)
		// An odd index falls between a child's start and its end.
		i, _ := slices.BinarySearch(children, r.offset+1)
		if i%2 == 0 || children[i-1] == r.offset {
			break
		}
		if parent = children[i-1]; n.read(ref{u, parent}, &e) && e.tag != tagLexicalBlock {
			scope = ref{u, parent}
		}
	}
	return scope
}

// childScopes returns the start and the end of each child that has children of its own.
func (u *unit) childScopes(parent uint64) ([]uint64, error) {
	bounds := offsetScratch.get()
	defer offsetScratch.put(&bounds)
	var e entry
	w := u.walk(parent)
	w.readNext(&e)
	for {
		start := w.Pos()
		a := w.next()
		if a == nil {
			return slices.Clone(bounds), w.Err()
		}
		if w.skipTree(a); a.hasChildren {
			bounds = append(bounds, start, w.Pos())
		}
	}
}
