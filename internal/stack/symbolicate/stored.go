package symbolicate

import (
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

// Stored names the frames of a profile that was made earlier, as far as the files that are here now tell more.
func Stored(p *profile.Profile, disk loader.DiskOptions, finder *locate.Finder, progress func(done, total int)) *profile.Profile {
	libs := loader.NewLibs(disk, finder)
	return Again(p, func(id profile.LibID) (*module.Module, error) { return libs.Open(p.Libs[id]) }, progress)
}
