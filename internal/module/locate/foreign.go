package locate

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// BaseName returns the last element of a path from any system.
func BaseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

func isPDBName(name string) bool { return strings.EqualFold(path.Ext(name), ".pdb") }

var windowsExtensions = []string{".pdb", ".exe", ".dll", ".sys", ".pyd", ".ocx", ".drv", ".cpl", ".scr", ".efi"}

// isWindowsName reports whether a file is surely from Windows, so that the case of its name means nothing.
func isWindowsName(name string) bool {
	return slices.Contains(windowsExtensions, strings.ToLower(path.Ext(name)))
}

func withSlashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }

func isSeparator(r rune) bool { return r == '/' || r == '\\' }

// cutDrive splits an absolute Windows path into its drive letter, in upper case, and the rest.
func cutDrive(path string) (drive byte, rest string, ok bool) {
	path = strings.TrimPrefix(strings.TrimPrefix(path, `\\?\`), `\??\`)
	if len(path) < len(`C:\`) || path[1] != ':' || !isSeparator(rune(path[2])) {
		return 0, "", false
	}
	drive = path[0] &^ ('a' - 'A')
	return drive, path[2:], drive >= 'A' && drive <= 'Z'
}

// isShare reports whether opening a path could call another machine, or a device.
func isShare(path string) bool {
	if len(path) < 2 || !isSeparator(rune(path[0])) {
		return false
	}
	return (isSeparator(rune(path[1])) || path[1] == '?') && (runtime.GOOS == "windows" || path[0] == '\\')
}

// onThisMachine lists where an absolute path that a file states may lead: under the sysroot, and as it is.
func (f *Finder) onThisMachine(stated string) (paths []string) {
	drive, rest, hasDrive := cutDrive(stated)
	if !hasDrive {
		if isShare(stated) || !strings.HasPrefix(stated, "/") {
			return nil
		}
		return append(f.inSysroot(stated), stated)
	}
	// Rooted and cleaned, it cannot lead out of the sysroot.
	elements := strings.FieldsFunc(path.Clean(withSlashes(rest)), isSeparator)
	if f.Sysroot != "" {
		paths = append(paths, inAnyCase(f.Sysroot, elements...))
	}
	switch {
	case runtime.GOOS == "windows":
		paths = append(paths, string(drive)+":"+rest)
	case drive == 'Z': // Wine's name for the root
		paths = append(paths, inAnyCase("/", elements...))
	}
	return paths
}

// inAnyCase joins elements to root, each in the letter case that it has on disk if it is there.
func inAnyCase(root string, elements ...string) string {
	for i, element := range elements {
		if _, err := os.Lstat(filepath.Join(root, element)); err != nil {
			entries := readDir(root)
			at := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), element) })
			if at < 0 {
				return filepath.Join(root, filepath.Join(elements[i:]...))
			}
			element = entries[at].Name()
		}
		root = filepath.Join(root, element)
	}
	return root
}

// readDir lists a folder. It opens nothing else, since a pipe would block.
func readDir(dir string) []os.DirEntry {
	if !isDir(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	return entries
}

func beside(file, name string) string { return inAnyCase(filepath.Dir(file), name) }

func existing(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.IsDir()
	})
}

// pdbPlaces lists where a binary's PDB may be outside folders and stores.
func (f *Finder) pdbPlaces(binary, stated string) (paths []string) {
	name := BaseName(stated)
	if !isPlainName(name) {
		return nil
	}
	for _, spelling := range spellings(binary) {
		renamed := strings.TrimSuffix(filepath.Base(spelling), filepath.Ext(spelling)) + ".pdb"
		paths = append(append(paths, beside(spelling, name)), existing([]string{beside(spelling, renamed)})...)
	}
	return append(paths, f.onThisMachine(stated)...)
}
