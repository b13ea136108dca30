package dwarf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// GCC describes a lambda as a structure without a name. Its symbols number a function's lambdas in the order of the source.

// children returns the entries directly below one.
func (u *unit) children(parent uint64) (offsets []uint64, err error) {
	var e entry
	w := u.walk(parent)
	for w.readNext(&e); e.hasChildren; {
		start := w.Pos()
		a := w.next()
		if a == nil {
			break
		}
		w.skipTree(a)
		offsets = append(offsets, start)
	}
	return offsets, w.Err()
}

// callOperator returns a lambda's function, or nothing if the structure is no lambda's.
func (u *unit) callOperator(structure uint64) (operator ref, name string) {
	members, _ := u.children(structure) // the look-up that needs a damaged member reports it
	var e entry
	for _, member := range members {
		if u.entryAt(member, &e) == nil && e.tag == tagSubprogram && e.has(atArtificial) {
			if name, _ := u.text(e.get(atName), u.file.info); strings.HasPrefix(name, "operator()") {
				return ref{u, member}, name
			}
		}
	}
	return ref{}, ""
}

// closuresAround returns the lambdas that share a scope with an entry.
func (n *namer) closuresAround(r ref) []uint64 {
	scope := cmp.Or(n.scopeOf(r).offset, r.unit.root)
	closures, err := r.unit.closures.get(scope, r.unit.closuresIn)
	n.err = cmp.Or(n.err, err)
	return closures
}

// closuresIn returns the lambdas of a scope and of its blocks, in the order of the source.
func (u *unit) closuresIn(scope uint64) ([]uint64, error) {
	var closures []uint64
	places := map[uint64][2]uint64{}
	var e entry
	for blocks := []uint64{scope}; len(blocks) > 0; blocks = blocks[1:] {
		bounds, err := u.scopes.get(blocks[0], u.childScopes)
		for i := 0; i < len(bounds) && err == nil; i += 2 {
			switch err = u.entryAt(bounds[i], &e); {
			case e.tag == tagLexicalBlock && len(places) < maxDepth:
				blocks, places[bounds[i]] = append(blocks, bounds[i]), [2]uint64{}
			case e.tag == tagStructureType && !e.has(atName):
				if _, name := u.callOperator(bounds[i]); name != "" {
					closures, places[bounds[i]] = append(closures, bounds[i]), [2]uint64{e.get(atDeclLine).n, e.get(atDeclColumn).n}
				}
			}
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(closures, func(a, b uint64) int {
		return cmp.Or(cmp.Compare(places[a][0], places[b][0]), cmp.Compare(places[a][1], places[b][1]))
	})
	return closures, nil
}

// closure spells a lambda's type, without its scope.
func (s *speller) closure(r ref) string {
	parametersOf := func(structure uint64) string {
		operator, name := r.unit.callOperator(structure)
		if name != "operator()" { // it is generic, and the entries have only its instances
			return ""
		}
		list, _ := s.parameters(operator)
		return list
	}
	all := s.closuresAround(r)
	number, own := slices.Index(all, r.offset)+1, parametersOf(r.offset)
	if number == 0 || own == "" {
		return s.giveUp()
	}
	if s.countsEachSignature(r.unit) {
		for _, earlier := range all[:number-1] {
			if parametersOf(earlier) != own {
				number--
			}
		}
	}
	return fmt.Sprintf("{lambda%s#%d}", own, number)
}

// countsEachSignature reports whether lambdas with other parameters have numbers of their own, as they have since GCC 13.
func (s *speller) countsEachSignature(u *unit) bool {
	var root entry
	var language string
	var major int
	if s.read(ref{u, u.root}, &root) {
		_, _ = fmt.Sscanf(s.text(u, root.get(atProducer)), "GNU %s %d", &language, &major) // what is not GCC follows the ABI
	}
	return major == 0 || major >= 13
}
