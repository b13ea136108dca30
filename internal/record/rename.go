package record

import (
	"encoding/hex"
	"errors"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/locate"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/process"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/symbolicate"
)

// Symbolicate names the unnamed frames of a profile that was made earlier, from the files that are here now.
func Symbolicate(p *profile.Profile, disk *process.DiskLoader, finder *locate.Finder, progress func(done, total int)) *profile.Profile {
	binaries := process.NewBinaries(disk, finder)
	return symbolicate.Profile(p, func(id profile.LibID) (*module.Module, error) {
		lib := p.Libs[id]
		buildID, _ := hex.DecodeString(lib.CodeID)
		if lib.DebugID != "" {
			if binary, ok := binaries.Region(&event.Map{Path: lib.Path, BuildID: buildID}).Owner.(*process.Binary); ok {
				return binaries.Open(binary)
			}
		}
		return nil, errors.New("the recording has no ID to find its file by")
	}, progress)
}
