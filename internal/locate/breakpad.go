package locate

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/skink-profiler/skink/internal/cache"
	"github.com/skink-profiler/skink/internal/object"
)

// Breakpad looks for a module's Breakpad symbol file, and returns its path or "".
func (f *Finder) Breakpad(debugName, debugID string) (path string, attempts []Attempt) {
	f = f.orZero()
	id, err := cleanID(object.ID{Debug: debugID})
	if err != nil || !isPlainName(debugName) {
		return "", nil
	}
	name := strings.TrimSuffix(debugName, ".pdb") + ".sym"
	for _, folder := range f.Folders {
		for _, path := range folder.symPlaces(debugName, id.Debug, name) {
			err := checkBreakpad(path, id.Debug)
			if attempts = append(attempts, Attempt{path, err}); err == nil {
				return path, attempts
			}
		}
	}
	if f.Servers == nil {
		return "", attempts
	}
	r := request{
		servers: f.Servers.breakpad,
		path:    escapePath(debugName + "/" + id.Debug + "/" + name),
		check:   func(path string) error { return checkBreakpad(path, id.Debug) },
	}
	entry := breakpadEntry{cache: f.Servers.cache, key: "breakpad " + r.path, missKey: "breakpad miss"}
	for _, server := range r.servers {
		entry.missKey += " " + server.address(r.path)
	}
	r.shelf = entry
	path, asked := f.Servers.fetch(r, !f.cachedOnly)
	return path, append(attempts, asked...)
}

// breakpadEntry is a downloaded file's place in skink's own cache. A miss holds only for the same servers.
type breakpadEntry struct {
	cache        *cache.Cache
	key, missKey string
}

func (e breakpadEntry) get() (string, bool) { return e.cache.Get(e.key) }
func (e breakpadEntry) scratch() string     { return "" }
func (e breakpadEntry) missed() bool        { return e.cache.Missed(e.missKey, missLife) }
func (e breakpadEntry) noteMiss()           { e.cache.NoteMiss(e.missKey) }

func (e breakpadEntry) put(path string) (string, error) {
	kept, err := e.cache.Put(e.key, func(w io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	})
	if err == nil {
		_ = os.Remove(path)
	}
	return kept, err
}

// checkBreakpad reads the line "MODULE os arch id name" that opens a symbol file.
func checkBreakpad(path, debugID string) error {
	file, err := object.OpenRegular(path)
	if err != nil {
		return cause(path, err)
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 1024))
	if err != nil {
		return cause(path, err)
	}
	line, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(head), "\ufeff")), "\n")
	switch fields := strings.Fields(line); {
	case len(fields) < 4 || fields[0] != "MODULE" || !isHex(fields[3]):
		return errors.New("it is no Breakpad symbol file: it does not start with a MODULE line")
	case !strings.EqualFold(fields[3], debugID):
		return fmt.Errorf("it is from another build: its debug ID is %s, not %s", fields[3], debugID)
	}
	return nil
}
