package symbols

import (
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/skink-profiler/skink/internal/symbols/msvc"
)

const (
	// The demangler's time grows with the square of a name's nesting.
	maxMangled = 16 << 10
	// A mangled name can refer to its own parts, so that a short one stands for gigabytes.
	maxDemangledLog2 = 14
	maxDemangled     = 1 << maxDemangledLog2
)

func isMangled(name string) bool {
	const block = "___Z" // one of clang's, inside a C++ function
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") || strings.HasPrefix(name, "?") || strings.HasPrefix(name, block)
}

// Demangle returns a C++ or Rust name as its source spells it, and any other name as it is.
func Demangle(name string) (text string) {
	// ThinLTO's suffix differs from build to build, and says nothing of the code.
	name, _, _ = strings.Cut(name, ".llvm.")
	if !isMangled(name) || len(name) > maxMangled {
		return name
	}
	if name[0] == '?' {
		text, _ = msvc.Demangle(name, msvc.Short)
		return fitted(text, name)
	}
	// The demangler is not ours, and names come from any file.
	defer func() {
		if recover() != nil {
			text = name
		}
	}()
	limit := demangle.MaxLength(maxDemangledLog2)
	escaped := escapeRustUnderscores(name)
	text, err := demangleQualified(escaped, limit)
	if escaped != name && strings.Contains(text, rustUnderscore) { // it was C++ after all
		text, err = demangleQualified(name, limit)
	}
	if err != nil || hasTaggedConstructorTemplate(name) {
		// An ABI tag hides from the demangler that constructors and conversions have no return type,
		// so it takes the first parameter for one. libc++ tags nearly all of its functions.
		text, err = demangleQualified(name, limit, demangle.NoABITags)
	}
	if err != nil {
		return name
	}
	return fitted(text, name)
}

// hasTaggedConstructorTemplate looks for the likes of C1B8ne190100I.
func hasTaggedConstructorTemplate(name string) bool {
	for _, constructor := range [...]string{"C1B", "C2B"} {
		for _, rest, ok := strings.Cut(name, constructor); ok; _, rest, ok = strings.Cut(rest, constructor) {
			if _, after, ok := cutIdentifier(rest); ok && strings.HasPrefix(after, "I") {
				return true
			}
		}
	}
	return false
}

// cutIdentifier reads a length, and that many bytes.
func cutIdentifier(mangled string) (id, rest string, ok bool) {
	text := strings.TrimLeft(mangled, "0123456789")
	n, err := strconv.Atoi(mangled[:len(mangled)-len(text)])
	if err != nil || n > len(text) {
		return "", "", false
	}
	return text[:n], text[n:], true
}

// fitted cuts a demangled text to size. An empty one yields the mangled name.
func fitted(text, name string) string {
	switch {
	case text == "":
		return name
	case len(text) >= maxDemangled:
		return strings.ToValidUTF8(text[:maxDemangled], "") + "…"
	}
	return text
}

const rustUnderscore = "$u5f$"

// escapeRustUnderscores rewrites a legacy Rust name, _ZN…17h…E, so that no identifier starts with an
// underscore of its own: the demangler would drop it. One before a "$" is only padding.
func escapeRustUnderscores(name string) string {
	rest, ok := strings.CutPrefix(name, "_ZN")
	if !ok || !strings.Contains(rest, "17h") {
		return name
	}
	escaped := []byte("_ZN")
	for !strings.HasPrefix(rest, "E") {
		var id string
		if id, rest, ok = cutIdentifier(rest); !ok {
			return name
		}
		if strings.HasPrefix(id, "_") && !strings.HasPrefix(id, "_$") {
			id = rustUnderscore + id[1:]
		}
		escaped = append(strconv.AppendInt(escaped, int64(len(id)), 10), id...)
	}
	return string(escaped) + rest
}
