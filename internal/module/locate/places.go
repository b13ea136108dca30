package locate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/binary/object"
)

const systemDebugDir = "/usr/lib/debug"

func (f *Finder) debugDirs() []string {
	if f.DebugDirs != nil {
		return f.DebugDirs
	}
	return append(f.inSysroot(systemDebugDir), systemDebugDir)
}

// inSysroot returns where the sysroot, if there is one, has an absolute path.
func (f *Finder) inSysroot(path string) []string {
	if f.Sysroot == "" || !strings.HasPrefix(filepath.ToSlash(path), "/") || strings.HasPrefix(path, f.Sysroot+string(filepath.Separator)) {
		return nil
	}
	return []string{under(f.Sysroot, path)}
}

// withoutSysroot returns what the other machine calls a folder.
func (f *Finder) withoutSysroot(dir string) string {
	if inside, err := filepath.Rel(f.Sysroot, dir); f.Sysroot != "" && err == nil && filepath.IsLocal(inside) {
		return inside
	}
	return dir
}

// under returns path as if root were the root, so that no ".." leads out of it.
func under(root, path string) string {
	return filepath.Join(root, filepath.Join("/", path[len(filepath.VolumeName(path)):]))
}

// places lists the paths to try, in order. For ELF they are gdb's, and BINARY.debug.
func (f *Finder) places(w wanted) (paths []string) {
	roots, kind := f.debugDirs(), object.ELF
	if w.binary != nil {
		kind = w.binary.Kind
	}
	if w.pdb != "" {
		paths = f.pdbPlaces(w.path, w.pdb)
	}
	if code := w.id.Code; len(code) > 2 && kind == object.ELF {
		for _, root := range roots {
			paths = append(paths, filepath.Join(root, ".build-id", code[:2], code[2:]+".debug"))
		}
	}
	for _, spelling := range spellings(w.path) {
		for _, binary := range append([]string{spelling}, f.inSysroot(spelling)...) {
			dir := filepath.Dir(binary)
			if w.hasLink {
				// Only the last element counts, so that a binary cannot send us anywhere it likes.
				name := filepath.Base(w.link.Name)
				paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, ".debug", name))
				for _, root := range roots {
					paths = append(paths, filepath.Join(under(root, f.withoutSysroot(dir)), name))
				}
			}
			if kind == object.MachO {
				paths = append(paths, dSYMPlaces(binary)...)
			} else if w.id.Code != "" && w.pdb == "" {
				paths = append(paths, binary+".debug")
			}
		}
	}
	return unique(paths)
}

// inBuildIDTree lists the files under root/.build-id whose names fit id.
func inBuildIDTree(root string, id object.ID) (paths []string) {
	prefix := buildIDPrefix(id)
	if len(prefix) <= 2 {
		return nil
	}
	dir := filepath.Join(root, ".build-id", prefix[:2])
	if id.Code != "" {
		return []string{filepath.Join(dir, prefix[2:]+".debug"), filepath.Join(dir, prefix[2:])}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		// A debug ID pads a short build ID with zeros.
		padded := strings.TrimSuffix(entry.Name(), ".debug") + strings.Repeat("0", len(prefix))
		if strings.HasPrefix(padded, prefix[2:]) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func withDebugSuffixes(name string) []string {
	if !isPlainName(name) {
		return nil
	}
	return []string{name, name + ".debug", name + ".dbg"}
}

func unique(paths []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(paths, func(path string) bool {
		again := seen[path]
		seen[path] = true
		return again
	})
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
