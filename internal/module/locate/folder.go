package locate

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skink-profiler/skink/internal/binary/object"
)

const (
	maxFolderEntries = 500_000
	// A listing serves for this long, or for ten times as long as it took to make.
	minListingLife = 5 * time.Second
)

// Folder is a tree of files that the user has pointed out.
type Folder struct {
	Path string

	mu      sync.Mutex
	byName  map[string][]string
	expires time.Time
}

// places lists the files that may be a build's, by its ID or one of names.
// If there is none, it returns one place, to show that the folder was searched.
func (d *Folder) places(id object.ID, names []string) (paths []string) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isPlainName(name) })
	paths = inBuildIDTree(d.Path, id)
	if id.Code != "" { // a copy of a debuginfod cache
		paths = append(paths, filepath.Join(d.Path, id.Code, "debuginfo"), filepath.Join(d.Path, id.Code, "executable"))
	}
	if len(id.Debug) > object.GUIDDigits {
		paths = append(paths, inUUIDTree(d.Path, id))
	}
	for _, name := range names {
		if id.Debug != "" {
			paths = append(paths, filepath.Join(d.Path, names[0], id.Debug, name))
		}
		if code := peCodeID(id.Code); code != "" {
			paths = append(paths, filepath.Join(d.Path, name, code, name))
		}
		paths = append(paths, filepath.Join(d.Path, name))
	}
	paths = existing(paths)
	for _, name := range names {
		for _, path := range d.named(name) {
			if !isStoredForAnother(path, id) {
				paths = append(paths, path)
			}
		}
		for _, bundle := range d.named(name + dSYMSuffix) {
			paths = append(paths, inDSYM(bundle, name)...)
		}
	}
	if len(paths) == 0 && len(names) > 0 {
		if top := filepath.Join(d.Path, names[0]); !isDir(top) {
			return []string{top}
		}
		return []string{filepath.Join(d.Path, names[0], id.Debug, names[0])}
	}
	return unique(paths)
}

// isStoredForAnother tells a PDB that a store files under another GUID. A store may have thousands, and none is out of place.
func isStoredForAnother(path string, id object.ID) bool {
	key := filepath.Base(filepath.Dir(path))
	return isPDBName(path) && len(key) > object.GUIDDigits && isHex(key) && len(id.Debug) > object.GUIDDigits &&
		!strings.EqualFold(key[:object.GUIDDigits], id.Debug[:object.GUIDDigits])
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// named returns the files of that name at any depth.
func (d *Folder) named(name string) []string { return d.listing()[listingKey(name)] }

func listingKey(name string) string {
	if isWindowsName(name) {
		return strings.ToLower(name)
	}
	return name
}

// listing returns the files and dSYM bundles at any depth, by name. It follows no link to a folder.
func (d *Folder) listing() map[string][]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	start := time.Now()
	if start.Before(d.expires) {
		return d.byName
	}
	d.byName = map[string][]string{}
	entries := 0
	// With a separator at its end, the folder itself may be a link.
	_ = filepath.WalkDir(d.Path+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxFolderEntries {
			return fs.SkipAll
		}
		if err != nil {
			return nil //nolint:nilerr // the rest may be readable
		}
		switch name := entry.Name(); {
		case !entry.IsDir(), strings.HasSuffix(name, dSYMSuffix):
			key := listingKey(name)
			d.byName[key] = append(d.byName[key], path)
		case entries > 1 && (name == ".git" || name == ".build-id"):
			return fs.SkipDir
		}
		return nil
	})
	d.expires = time.Now().Add(max(minListingLife, 10*time.Since(start)))
	return d.byName
}

// symPlaces lists where a Breakpad file may be: in a symbol store, or loose.
func (d *Folder) symPlaces(debugName, debugID, name string) []string {
	stored, top := filepath.Join(d.Path, debugName, debugID, name), filepath.Join(d.Path, name)
	if _, err := os.Stat(stored); err == nil {
		return []string{stored}
	}
	paths := []string{stored}
	if isWindowsName(debugName) {
		paths[0] = inAnyCase(d.Path, debugName, debugID, name)
	}
	if _, err := os.Stat(top); err == nil {
		paths = append(paths, top)
	}
	return unique(append(paths, d.named(name)...))
}
