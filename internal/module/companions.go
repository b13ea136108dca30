package module

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
)

// companions finds and holds the files that a module's DWARF is spread over: dwz's shared file, .dwo and .dwp files,
// or the object files of a debug map.
type companions struct {
	finder *locate.Finder
	debug  *object.File // the file that refers to them
	// homes are the paths that they may lie beside: the binary's and the debug file's, also with links resolved.
	homes    func() []string
	packages func() []string

	mu       sync.Mutex
	files    map[string]*object.File
	inputs   map[string]*object.Input // the object files and archives of a debug map
	gap      Gap
	moreGaps int // of its kind
}

// companionsOf is called for the file whose DWARF is read, and again after Shed.
func (m *Module) companionsOf(debug *object.File) dwarf.Companions {
	m.companions.CompareAndSwap(nil, m.newCompanions(debug))
	return m.companions.Load()
}

func (m *Module) newCompanions(debug *object.File) *companions {
	c := &companions{finder: m.finder, debug: debug, files: map[string]*object.File{}, inputs: map[string]*object.Input{}}
	c.homes = sync.OnceValue(func() []string {
		return slices.Compact([]string{realPath(debug.Path), debug.Path, realPath(m.File.Path), m.File.Path})
	})
	c.packages = sync.OnceValue(c.findPackages)
	return c
}

func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

// open returns the same File for the same path.
func (c *companions) open(path string) (file *object.File, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file = c.files[path]; file == nil {
		if file, err = object.Open(path); err != nil {
			return nil, err
		}
		c.files[path] = file
	}
	if file.Damage != nil {
		return nil, file.Damage
	}
	return file, nil
}

// first returns the first of the files that passes check, or else why one that is there was refused.
func (c *companions) first(paths []string, check func(*object.File) error) (found *object.File, refusal error) {
	for _, path := range paths {
		file, err := c.open(path)
		if err == nil {
			if err = check(file); err == nil {
				return file, nil
			}
		}
		if refusal == nil && !locate.IsAbsent(err) {
			refusal = refused(path, err)
		}
	}
	return nil, refusal
}

func refused(path string, cause error) error {
	return fmt.Errorf("%s was not used: %s", path, strings.TrimPrefix(cause.Error(), path+": "))
}

func because(refusal error) string {
	if refusal == nil {
		return ""
	}
	return fmt.Sprintf(" (%v)", refusal)
}

// places lists where a file that was written to path may be now. A relative path counts from a home.
func (c *companions) places(path string) (paths []string) {
	if filepath.IsAbs(path) {
		paths = append(paths, path)
	}
	for _, home := range c.homes() {
		if !filepath.IsAbs(path) {
			paths = append(paths, filepath.Join(filepath.Dir(home), path))
		}
		paths = append(paths, filepath.Join(filepath.Dir(home), filepath.Base(path)))
	}
	return paths
}

// Shared implements dwarf.Companions.
func (c *companions) Shared() dwarf.Sections {
	link, ok := c.debug.SharedLink()
	if !ok {
		return nil
	}
	// The finder goes by build IDs, and a file for .debug_sup may have none.
	paths := append(append(c.places(link.Name), link.Name), c.finder.Candidates(link.Name)...)
	file, refusal := c.first(paths, func(file *object.File) error {
		return object.ID{Code: hex.EncodeToString(link.ID)}.Check(object.ID{Code: hex.EncodeToString(file.SharedID())}, object.ELF)
	})
	var search locate.Search
	if file == nil && len(link.ID) > 0 {
		search = c.finder.ByBuildID(link.ID, link.Name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if search.File != nil {
		if c.files[""] == nil {
			c.files[""] = search.File
		} else { // it was found before a Shed
			search.File.Close()
		}
		file = c.files[""]
	}
	if file == nil {
		c.noteGap(SharedFile, fmt.Sprintf("its debug information is partly in %s, which is missing%s", link.Name, because(refusal)))
		return nil
	}
	return sectionsOf(file)
}

func (c *companions) findPackages() (paths []string) {
	for _, home := range c.homes() {
		for _, path := range []string{home + ".dwp", strings.TrimSuffix(home, ".debug") + ".dwp"} {
			for _, path := range append([]string{path}, c.finder.Candidates(path)...) {
				if _, err := os.Stat(path); err == nil && !slices.Contains(paths, path) {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// Split implements dwarf.Companions.
func (c *companions) Split(dir, name string, accept func(dwarf.Sections) error) {
	check := func(file *object.File) error { return accept(sectionsOf(file)) }
	file, refusedPackage := c.first(c.packages(), check)
	if file != nil {
		return
	}
	path, paths := name, c.places(name)
	if !filepath.IsAbs(name) {
		path = filepath.Join(dir, name)
		paths = slices.Concat(c.places(path), paths, []string{path})
	}
	file, refusal := c.first(append(paths, c.finder.Candidates(path)...), check)
	if file != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteGap(SplitUnits, path+" is missing"+because(cmp.Or(refusal, refusedPackage)))
}

// sectionsOf joins sections of the same name. A .dwo file is not linked, so each type unit has one of its own.
func sectionsOf(file *object.File) dwarf.Sections {
	return func(name string) ([]byte, error) {
		var parts [][]byte
		var stored uint64
		for _, s := range file.Sections {
			if s.Name != name {
				continue
			}
			if stored += s.StoredSize(); stored > uint64(len(file.Bytes())) {
				return nil, fmt.Errorf("sections called %s overlap", name)
			}
			data, err := s.Data()
			if err != nil {
				return nil, err
			}
			parts = append(parts, data)
		}
		if len(parts) == 1 {
			return parts[0], nil
		}
		return slices.Concat(parts...), nil
	}
}

// Gap is a file of a module's debug information that lookups have had to do without.
type Gap struct {
	Kind GapKind
	Text string // a clause that names it
}

// GapKind is the kind of file that is missing.
type GapKind uint8

// The kinds, the one that costs most last.
const (
	NoGap       GapKind = iota
	SharedFile          // dwz's
	SplitUnits          // .dwo or .dwp
	ObjectFiles         // of a debug map
)

// noteGap is called under c.mu.
func (c *companions) noteGap(kind GapKind, text string) {
	if kind > c.gap.Kind {
		c.gap, c.moreGaps = Gap{kind, text}, 0
	} else if kind == c.gap.Kind && kind != SharedFile {
		c.moreGaps++
	}
}

// Gap returns the worst that the lookups so far have met.
func (m *Module) Gap() Gap {
	c := m.companions.Load()
	if c == nil {
		return Gap{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.moreGaps == 0 {
		return c.gap
	}
	return Gap{c.gap.Kind, fmt.Sprintf("%s, and %d more like it", c.gap.Text, c.moreGaps)}
}

func (c *companions) close() {
	if c == nil {
		return
	}
	for _, file := range c.files {
		file.Close()
	}
	for _, input := range c.inputs {
		_ = input.Close() // it was only read
	}
}
