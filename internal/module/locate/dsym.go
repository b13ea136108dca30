package locate

import (
	"path/filepath"
	"slices"

	"github.com/skink-profiler/skink/internal/binary/object"
)

const dSYMSuffix = ".dSYM"

var (
	dwarfFolder = filepath.Join("Contents", "Resources", "DWARF")
	// A binary inside one of these has a dSYM that is named after the bundle.
	bundleExtensions = []string{".app", ".framework", ".bundle", ".appex", ".xpc", ".plugin", ".kext", ".systemextension"}
)

// dSYMPlaces lists the DWARF files that may be a binary's: in a dSYM beside it, beside
// each bundle that it lies in, and among the dSYMs of an Xcode archive.
func dSYMPlaces(binary string) []string {
	name := filepath.Base(binary)
	paths := inDSYM(binary+dSYMSuffix, name)
	if len(paths) == 0 { // to show where it was looked for
		paths = []string{filepath.Join(binary+dSYMSuffix, dwarfFolder, name)}
	}
	owner := name // the innermost bundle, once there is one
	for dir := filepath.Dir(binary); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		var home string
		switch extension := filepath.Ext(dir); {
		case extension == ".xcarchive":
			home = filepath.Join(dir, "dSYMs")
		case slices.Contains(bundleExtensions, extension):
			if home = filepath.Dir(dir); owner == name {
				owner = filepath.Base(dir)
			}
		default:
			continue
		}
		paths = append(paths, inDSYM(filepath.Join(home, name+dSYMSuffix), name)...)
		paths = append(paths, existing([]string{filepath.Join(home, owner+dSYMSuffix, dwarfFolder, name)})...)
	}
	return paths
}

// inDSYM returns a bundle's file of that name or else all its files, since a binary may have been renamed.
func inDSYM(bundle, name string) []string {
	if paths := existing([]string{filepath.Join(bundle, dwarfFolder, name)}); len(paths) > 0 {
		return paths
	}
	return object.BundleFiles(bundle)
}

// inUUIDTree returns the place of a file in a tree that is laid out for lldb's DBGFileMappedPaths.
func inUUIDTree(root string, id object.ID) string {
	u := id.Debug
	return filepath.Join(root, u[:4], u[4:8], u[8:12], u[12:16], u[16:20], u[20:32])
}
