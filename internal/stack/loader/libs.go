package loader

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
)

// Libs opens the files of a stored profile's libraries. It is safe for concurrent use.
type Libs struct {
	disk   *Disk
	finder *locate.Finder
	exeID  object.ID
}

// NewLibs returns a Libs that looks where a recording's files are looked for, which includes perf's cache, and then asks finder.
func NewLibs(disk DiskOptions, finder *locate.Finder) *Libs {
	l := &Libs{disk: NewDisk(disk), finder: finder}
	if exe, err := object.Open(disk.Exe); err == nil {
		_ = object.Guard(func() { l.exeID = exe.ID() })
		exe.Close()
	}
	return l
}

// Open returns the module that names a library's addresses.
func (l *Libs) Open(lib profile.Lib) (*module.Module, error) {
	w := l.wanted(lib)
	if lib.DebugID == "" && (lib.CodeID == "" || w.Kind() != object.PE) {
		return nil, errors.New(cmp.Or(lib.SymbolHint, "the recording has no ID to find its file by"))
	}
	m, err := module.Find(l.finder, w)
	if missing, ok := errors.AsType[*module.NotFoundError](err); ok && missing.Refused == nil && w.Kind() == object.ELF && lib.Path != "" {
		err = fmt.Errorf("%s was %w, and %w", lib.Path, ErrNotFound, err)
	}
	if err != nil {
		return nil, advice.WithRemedy(err)
	}
	if cmp.Or(m.File.Kind, w.Kind()) != object.ELF {
		return m, nil
	}
	// A binary that the recorder could not read has no architecture, and offsets in its file for addresses.
	if lib.Arch == "" && lib.Symbols != profile.SymbolsNotNeeded && !addressesAreOffsets(m.File) {
		m.Close()
		return nil, errors.New("its file was missing when the profile was made; import the original recording again, with the binary at hand")
	}
	if open := l.disk.Root(m.File); open != nil && m.File.HasCode() {
		m.SearchRoot(open)
	}
	return m, nil
}

func (l *Libs) wanted(lib profile.Lib) locate.Build {
	w, _ := locate.Build{ // Find reports a bad ID
		Name: lib.Name, DebugName: lib.DebugName, Path: lib.Path, DebugPath: lib.DebugPath,
		ID: object.ID{Debug: lib.DebugID, Code: lib.CodeID}, Recorded: true, NamesOnly: true,
	}.Clean()
	disk := l.disk.options
	if exe, err := filepath.Abs(disk.Exe); err == nil && disk.Exe != "" {
		switch sameName := strings.EqualFold(filepath.Base(exe), w.Name); {
		case sameName && w.Kind() != object.ELF:
			w.Path = exe // its PDB or dSYM is beside it
		case sameName, w.ID.Restored(l.exeID).Check(l.exeID, object.ELF) == nil:
			w.Near = []string{exe}
		}
	}
	if w.Kind() == object.ELF {
		buildID, _ := hex.DecodeString(w.ID.Code)
		w.Near = append(w.Near, disk.places(w.Path, buildID, true)...)
	}
	return w
}

// addressesAreOffsets reports whether a binary's code lies as far from its base as from the start of its file.
func addressesAreOffsets(file *object.File) bool {
	return !file.IsStandIn() && !slices.ContainsFunc(file.Segments, func(s object.Segment) bool {
		return s.Executable && (s.FileSize == 0 || uint64(s.Addr-file.Base) != uint64(s.Offset))
	})
}
