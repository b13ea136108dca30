package symbols

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/binary/object"
)

// alias is one of the names of a function.
type alias struct {
	object.Symbol
	name     string
	obsolete bool
	exported bool // this is the dynamic loader's copy, which alone is sure to have a version
}

// preferred returns the name that the function's callers are most likely to have written.
func preferred(aliases []alias) string {
	if len(aliases) == 0 {
		return ""
	}
	return slices.MinFunc(aliases, func(a, b alias) int {
		return cmp.Or(
			// The code at an IFUNC's address is its resolver, which has a name of its own unless it is stripped.
			falseFirst(a.Kind == object.IndirectFunction, b.Kind == object.IndirectFunction),
			falseFirst(a.Kind == object.Label, b.Kind == object.Label),
			falseFirst(a.Binding == object.Local, b.Binding == object.Local),
			falseFirst(!a.exported, !b.exported),
			falseFirst(a.obsolete, b.obsolete),
			// This comes before the binding because glibc's puts is a weak alias of the global _IO_puts.
			cmp.Compare(obscurity(a.name), obscurity(b.name)),
			falseFirst(a.Binding == object.Weak, b.Binding == object.Weak),
			cmp.Compare(len(a.name), len(b.name)),
			cmp.Compare(a.name, b.name),
		)
	}).name
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// obscurity grows with the signs that a name is for a library's own use.
func obscurity(name string) int {
	const hiddenAlias = 100
	switch {
	case strings.HasPrefix(name, "__vdso_"): // its plain alias would pass for libc's function, which calls it
		return 0
	case strings.HasPrefix(name, "__GI_"), strings.HasPrefix(name, "__EI_"): // glibc's names for calls within itself
		return hiddenAlias
	}
	return len(name) - len(strings.TrimLeft(name, "_"))
}

// realName chooses between what the debug information and the symbol table call a function.
// The first is also what its inlined instances and its clones are called, so it wins unless it says less.
func realName(described, symbol string) string {
	switch {
	case described == "":
		return symbol
	case symbol == "" || isMangled(described):
		return described
	case isMangled(symbol): // GCC describes a local C++ function without its parameters, and every lambda as operator()
		return withoutCloneSuffix(symbol)
	case obscurity(described) > 0 && obscurity(symbol) <= obscurity(described):
		return withoutCloneSuffix(symbol)
	}
	return described
}

// withoutCloneSuffix drops what compilers add to a function's copies and parts: f.isra.0, f.cold.
func withoutCloneSuffix(name string) string {
	for _, suffix := range []string{".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".localalias", ".specialized."} {
		// Rust spells :: as two dots.
		if i := strings.Index(name, suffix); i > 0 && name[i-1] != '.' {
			name = name[:i]
		}
	}
	return name
}
