package symbols

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// The demangler's time grows with the square of a name's nesting.
	maxMangled = 16 << 10
	// A mangled name can refer to its own parts, so that a short one stands for gigabytes.
	maxDemangledLog2 = 14
	maxDemangled     = 1 << maxDemangledLog2
)

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

// Demangle returns a C++ or Rust name as its source spells it, and any other name as it is.
func Demangle(name string) (text string) {
	// ThinLTO's suffix differs from build to build, and says nothing of the code.
	name, _, _ = strings.Cut(name, ".llvm.")
	if !isMangled(name) || len(name) > maxMangled {
		return name
	}
	// The demangler is not ours, and names come from any file.
	defer func() {
		if recover() != nil {
			text = name
		}
	}()
	text, err := demangle.ToString(name, demangle.MaxLength(maxDemangledLog2))
	switch {
	case err != nil || text == "":
		return name
	case len(text) >= maxDemangled:
		return strings.ToValidUTF8(text, "") + "…"
	}
	return text
}
