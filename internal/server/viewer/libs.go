package viewer

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skink-profiler/skink/internal/module"
	binary "github.com/skink-profiler/skink/internal/object"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/server/symbolapi"
)

// ownLibs finds the modules of one profile and no others. A path in the profile is only a place
// to look: what lies there counts if it is a binary with the ID that the profile states.
type ownLibs struct {
	symbolapi.Places
	profile *profile.Profile
}

func debugName(lib *profile.Lib) string { return cmp.Or(lib.DebugName, lib.Name) }

func (o ownLibs) Module(name, debugID string) (*module.Module, error) {
	for i := range o.profile.Libs {
		if lib := &o.profile.Libs[i]; debugName(lib) == name && strings.EqualFold(lib.DebugID, debugID) {
			return o.open(lib)
		}
	}
	return nil, fmt.Errorf("the profile has no %s with the debug ID %s", name, debugID)
}

func (o ownLibs) open(lib *profile.Lib) (*module.Module, error) {
	isBuild := func(id binary.ID) bool {
		return strings.EqualFold(id.Debug, lib.DebugID) && (id.Code == "" || lib.CodeID == "" || strings.EqualFold(id.Code, lib.CodeID))
	}
	paths := []string{lib.Path, lib.DebugPath}
	if o.Finder != nil && o.Finder.Sysroot != "" {
		paths = append(paths, filepath.Join(o.Finder.Sysroot, lib.Path))
	}
	rebuilt := ""
	for _, path := range paths {
		if len(filepath.VolumeName(path)) > len("C:") { // opening it would call another machine
			continue
		}
		file, err := binary.Open(path)
		if err != nil {
			continue
		}
		if isBuild(file.ID()) {
			return module.New(file, o.Finder), nil
		}
		file.Close()
		rebuilt = path
	}
	m, err := o.Places.Module(debugName(lib), strings.ToUpper(lib.DebugID))
	if err == nil && !isBuild(m.ID) {
		m.Close()
		return nil, fmt.Errorf("the %s that was found is another build; name the folder of the recorded one with --symbol-dir", lib.Name)
	}
	if err != nil && rebuilt != "" {
		err = fmt.Errorf("%s is now another build, and %w", rebuilt, err)
	}
	return m, err
}
