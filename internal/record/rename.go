package record

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/locate"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/object"
	"github.com/skink-profiler/skink/internal/process"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/symbolicate"
)

// Symbolicate names the frames of a profile that was made earlier, as far as the files that are here now tell more.
func Symbolicate(p *profile.Profile, disk *process.DiskLoader, finder *locate.Finder, progress func(done, total int)) *profile.Profile {
	binaries := process.NewBinaries(disk, finder)
	var mu sync.Mutex
	onDisk := func(lib profile.Lib) (*module.Module, error) {
		mu.Lock()
		defer mu.Unlock()
		buildID, _ := hex.DecodeString(lib.CodeID)
		if binary, ok := binaries.Region(&event.Map{Path: lib.Path, BuildID: buildID}).Owner.(*process.Binary); ok {
			return binaries.Open(binary)
		}
		return nil, errors.New("it has no file")
	}
	return symbolicate.Again(p, func(id profile.LibID) (*module.Module, error) {
		lib := p.Libs[id]
		if lib.DebugID == "" {
			return nil, errors.New(cmp.Or(lib.SymbolHint, "the recording has no ID to find its file by"))
		}
		m, err := onDisk(lib)
		if err == nil && m.ID.Debug != lib.DebugID {
			err = fmt.Errorf("%s is from another build: its ID is %s, not %s", m.File.Path, m.ID.Debug, lib.DebugID)
		}
		if err != nil || m.File.IsStandIn() {
			if m, err = findByID(lib, finder, err); err != nil {
				return nil, err
			}
		}
		// A binary that the recorder could not read has no architecture, and offsets in its file for addresses.
		if lib.Arch == "" && lib.Symbols != profile.SymbolsNotNeeded && !addressesAreOffsets(m.File) {
			return nil, errors.New("its file was missing when the profile was made; import the original recording again, with the binary at hand")
		}
		return m, nil
	}, progress)
}

// findByID makes do with a copy of a binary that is gone, its debug file or its Breakpad file.
func findByID(lib profile.Lib, finder *locate.Finder, gone error) (*module.Module, error) {
	name := cmp.Or(lib.Name, lib.DebugName)
	search := finder.Module(name, object.ID{Debug: lib.DebugID, Code: lib.CodeID})
	if search.File != nil {
		return module.New(search.File, finder), nil
	}
	path, attempts := finder.Breakpad(cmp.Or(lib.DebugName, name), lib.DebugID)
	if path != "" {
		return module.FromBreakpad(path)
	}
	gone = cmp.Or(gone, process.ErrNotFound)
	attempts = append(search.Attempts, attempts...)
	if i := slices.IndexFunc(attempts, locate.Attempt.Refused); i >= 0 {
		return nil, fmt.Errorf("%w, and %s was not used (%w)", gone, attempts[i].Path, attempts[i].Err)
	}
	return nil, fmt.Errorf("%w, and its symbols are not in %s; pass the folder of its binary, debug file or .sym file with --symbol-dir", gone, finder.Places())
}

// addressesAreOffsets reports whether a binary's code lies as far from its base as from the start of its file.
func addressesAreOffsets(file *object.File) bool {
	return !file.IsStandIn() && !slices.ContainsFunc(file.Segments, func(s object.Segment) bool {
		return s.Executable && (s.FileSize == 0 || uint64(s.Addr-file.Base) != uint64(s.Offset))
	})
}
