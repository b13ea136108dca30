package validate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
)

// node is a JSON value with the path that leads to it. Asking it for the wrong type is a violation.
type node struct {
	path  string
	value any
}

func (n node) require(rule Rule, ok bool, complaint string) {
	if !ok {
		fail(rule, "%s %s: %.60s", n.path, complaint, fmt.Sprint(n.value))
	}
}

func as[T any](n node, what string) T {
	v, ok := n.value.(T)
	if !ok {
		n.require(ruleTypes, false, "is not "+what)
	}
	return v
}

func (n node) members() map[string]any { return as[map[string]any](n, "an object") }
func (n node) text() string            { return as[string](n, "a string") }
func (n node) number() float64         { return as[float64](n, "a number") }
func (n node) flag() bool              { return as[bool](n, "a boolean") }
func (n node) null() bool              { return n.value == nil }

func (n node) whole() int64 {
	f := n.number()
	n.require(ruleTypes, f == math.Trunc(f) && math.Abs(f) <= 1<<53, "is not an integer")
	return int64(f)
}

// integer saturates where an int has 32 bits.
func (n node) integer() int { return int(max(math.MinInt, min(n.whole(), math.MaxInt))) }

func (n node) index(rows int) int {
	i := n.integer()
	n.require(ruleTypes, i >= 0, "is negative")
	n.require(ruleIndices, i < rows, "is out of range")
	return i
}

func (n node) oneOf(rule Rule, allowed ...string) {
	n.require(rule, slices.Contains(allowed, n.text()), "is not a known value")
}

func (n node) has(key string) bool {
	_, ok := n.members()[key]
	return ok
}

func (n node) get(key string) node {
	if !n.has(key) {
		fail(ruleMembers, "%s lacks %s", n.path, key)
	}
	return node{n.path + "." + key, n.members()[key]}
}

func (n node) only(keys ...string) {
	for _, key := range slices.Sorted(maps.Keys(n.members())) {
		if !slices.Contains(keys, key) {
			fail(ruleMembers, "%s has %s, which its version does not", n.path, key)
		}
	}
}

func (n node) list() []node {
	values := as[[]any](n, "an array")
	nodes := make([]node, len(values))
	for i, v := range values {
		nodes[i] = node{n.path + "[" + strconv.Itoa(i) + "]", v}
	}
	return nodes
}

func (n node) optionalList(key string) []node {
	if !n.has(key) {
		return nil
	}
	return n.get(key).list()
}

// A kind checks one value's type and range.
type kind func(node)

func text(n node)    { n.text() }
func number(n node)  { n.number() }
func flag(n node)    { n.flag() }
func integer(n node) { n.whole() }
func record(n node)  { n.members() }
func array(n node)   { n.list() }
func count(n node)   { n.require(ruleTypes, n.whole() >= 0, "is negative") }

func address(n node) {
	count(n)
	n.require(ruleAddresses, n.whole() <= math.MaxUint32, "does not fit in 32 bits")
}

func index(rows int) kind { return func(n node) { n.index(rows) } }

func orNull(k kind) kind { return except(nil, k) }

func orMinusOne(k kind) kind { return except(-1.0, k) }

func except(none any, k kind) kind {
	return func(n node) {
		if n.value != none {
			k(n)
		}
	}
}

// kinds describes an object's members, or a table's columns.
type kinds map[string]kind

func (n node) required(members kinds) {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		members[key](n.get(key))
	}
}

func (n node) optional(members kinds) { n.required(n.among(members)) }

// among returns those of members that n has.
func (n node) among(members kinds) kinds {
	found := maps.Clone(members)
	maps.DeleteFunc(found, func(key string, _ kind) bool { return !n.has(key) })
	return found
}

type table struct {
	rows    int
	columns map[string][]node
}

func (t table) at(column string, row int) node { return t.columns[column][row] }

// table checks that n has just these columns, and no other members than length and extra.
func (n node) table(columns kinds, extra ...string) table {
	names := slices.Sorted(maps.Keys(columns))
	n.only(slices.Concat(names, extra, []string{"length"})...)
	t := table{n.get("length").integer(), map[string][]node{}}
	for _, name := range names {
		cells := n.get(name).list()
		if len(cells) != t.rows {
			fail(ruleTypes, "%s.%s has %d rows, not %d", n.path, name, len(cells), t.rows)
		}
		for _, cell := range cells {
			columns[name](cell)
		}
		t.columns[name] = cells
	}
	return t
}

// seen finds the second of two equal things.
type seen map[string]bool

func (s seen) add(rule Rule, at node, parts ...any) {
	key := fmt.Sprintf("%#v", parts)
	at.require(rule, !s[key], "repeats an earlier one")
	s[key] = true
}
