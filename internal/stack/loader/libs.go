package loader

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
)

// Libs opens the files of a stored profile's libraries. It is safe for concurrent use.
type Libs struct {
	finder *locate.Finder
	exe    string

	mu       sync.Mutex
	binaries *space.Binaries
}

// NewLibs returns a Libs that has opened nothing.
func NewLibs(disk DiskOptions, finder *locate.Finder) *Libs {
	disk.Finder = finder.AtHand() // naming needs no code, so it asks no server for binaries
	return &Libs{binaries: space.NewBinaries(NewDisk(disk), finder), finder: finder, exe: disk.Exe}
}

// Open returns the module that names a library's addresses.
func (f *Libs) Open(lib profile.Lib) (*module.Module, error) {
	m, err := f.find(lib)
	// A binary that the recorder could not read has no architecture, and offsets in its file for addresses.
	if err == nil && lib.Arch == "" && lib.Symbols != profile.SymbolsNotNeeded && cmp.Or(m.File.Kind, wantedFor(lib).Kind()) == object.ELF && !addressesAreOffsets(m.File) {
		return nil, errors.New("its file was missing when the profile was made; import the original recording again, with the binary at hand")
	}
	return m, err
}

func wantedFor(lib profile.Lib) module.Wanted {
	w, _ := module.Wanted{ // Find reports a bad ID
		Name: lib.Name, DebugName: lib.DebugName, Path: lib.Path, DebugPath: lib.DebugPath,
		ID: object.ID{Debug: lib.DebugID, Code: lib.CodeID}, NamesOnly: true,
	}.Clean()
	return w
}

func (f *Libs) find(lib profile.Lib) (*module.Module, error) {
	w := wantedFor(lib)
	if lib.DebugID == "" && (lib.CodeID == "" || w.Kind() != object.PE) {
		return nil, errors.New(cmp.Or(lib.SymbolHint, "the recording has no ID to find its file by"))
	}
	var gone error
	if w.Kind() == object.ELF {
		m, err := f.asMapped(w)
		if err == nil && !m.File.IsStandIn() {
			return m, nil
		}
		if gone = err; errors.Is(err, object.ErrManySlices) { // only its file shows that it is from a Mac
			gone = nil
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			w.Path, w.DebugPath = "", "" // so that the refusal is not told twice
		}
	}
	if exe, err := filepath.Abs(f.exe); gone == nil && err == nil && f.exe != "" && strings.EqualFold(filepath.Base(exe), w.Name) {
		w.Path = exe
	}
	m, err := module.Find(f.finder, w)
	if err != nil && gone != nil {
		err = fmt.Errorf("%w, and %w", gone, err)
	}
	return m, err
}

// asMapped looks where a recording's files are looked for, which includes perf's cache and archives.
func (f *Libs) asMapped(w module.Wanted) (*module.Module, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	buildID, _ := hex.DecodeString(w.ID.Code)
	binary, ok := f.binaries.Region(&event.Map{Path: w.Path, BuildID: buildID}).Owner.(*space.Binary)
	if !ok {
		return nil, errors.New("it has no file")
	}
	m, err := f.binaries.Open(binary)
	if err == nil && m.ID.Debug != w.ID.Debug {
		return nil, fmt.Errorf("%s is from another build: its ID is %s, not %s", m.File.Path, m.ID.Debug, w.ID.Debug)
	}
	return m, err
}

// addressesAreOffsets reports whether a binary's code lies as far from its base as from the start of its file.
func addressesAreOffsets(file *object.File) bool {
	return !file.IsStandIn() && !slices.ContainsFunc(file.Segments, func(s object.Segment) bool {
		return s.Executable && (s.FileSize == 0 || uint64(s.Addr-file.Base) != uint64(s.Offset))
	})
}
