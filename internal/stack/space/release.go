package space

import (
	"maps"

	"github.com/skink-profiler/skink/internal/binary/object"
)

// Forgetter is a Loader that can let files go.
type Forgetter interface {
	// Keep forgets all other files, and returns them.
	Keep(wanted func(*object.File) bool) map[*object.File]bool
}

// Keep closes the binaries that are not wanted. No region of theirs may be used again.
// If the others remember more than so many look-ups, they forget them.
func (b *Binaries) Keep(wanted func(*Binary) bool, lookups int) {
	var unwanted []*Binary
	drop := func(binary *Binary) bool {
		kept := wanted(binary)
		if !kept && binary.Module != nil {
			unwanted = append(unwanted, binary)
		}
		return !kept
	}
	if loader, ok := b.loader.(Forgetter); ok {
		for file := range loader.Keep(func(f *object.File) bool { return b.loaded[f] != nil && wanted(b.loaded[f]) }) {
			if b.loaded[file] == nil { // it was not the one that was mapped
				file.Close()
			}
		}
		maps.DeleteFunc(b.loaded, func(_ *object.File, binary *Binary) bool { return drop(binary) })
	}
	maps.DeleteFunc(b.missing, func(_ missingKey, binary *Binary) bool { return drop(binary) })
	for _, binary := range unwanted {
		go binary.Module.Close() // which may have to wait for a download
	}
	for _, binary := range b.loaded {
		lookups -= binary.Module.Remembered()
	}
	if lookups < 0 {
		for _, binary := range b.loaded {
			binary.Module.Forget()
		}
	}
}

// Shed lets go of what has been parsed to name addresses.
func (b *Binaries) Shed() {
	for _, binary := range b.loaded {
		binary.Module.Shed()
	}
}
