package locate

import (
	"path/filepath"
	"slices"
	"strings"
)

const systemDebugDir = "/usr/lib/debug"

// places lists the paths to try, in order. They are gdb's, and BINARY.debug.
func (f *Finder) places(w wanted) []string {
	roots := []string{systemDebugDir}
	if f != nil && f.DebugDirs != nil {
		roots = f.DebugDirs
	}
	var paths []string
	add := func(parts ...string) {
		if path := filepath.Join(parts...); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if code := w.id.Code; len(code) > 2 {
		for _, root := range roots {
			add(root, ".build-id", code[:2], code[2:]+".debug")
		}
	}
	for _, binary := range spellings(w.path) {
		dir := filepath.Dir(binary)
		if w.hasLink {
			// Only the last element counts, so that a binary cannot send us anywhere it likes.
			name := filepath.Base(w.link.Name)
			add(dir, name)
			add(dir, ".debug", name)
			for _, root := range roots {
				add(root, dir[len(filepath.VolumeName(dir)):], name)
			}
		}
		if w.id.Code != "" {
			add(binary + ".debug")
		}
	}
	return paths
}

// spellings returns a binary's absolute path, as given and with links followed. A pseudo-file has none.
func spellings(path string) []string {
	if path == "" || (strings.HasPrefix(path, "[") && strings.HasSuffix(path, "]")) {
		return nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
		return []string{path, target}
	}
	return []string{path}
}
