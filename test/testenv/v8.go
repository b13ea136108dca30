package testenv

import (
	"path/filepath"
	"testing"
)

// V8 returns the binary that holds Node's V8: a large one with symbols, whose C++ keeps frame pointers.
func V8(t testing.TB) string {
	t.Helper()
	node, err := filepath.EvalSymlinks(Tool(t, "node"))
	if err != nil {
		t.Fatal(err)
	}
	if shared, _ := filepath.Glob(filepath.Join(filepath.Dir(node), "..", "lib", "libnode.so.*")); len(shared) > 0 {
		return shared[0]
	}
	return node
}
