// Package locate finds the files that belong to a build: its debug file, its
// binary, its Breakpad symbols and its sources, on disk or on servers.
//
// It never returns a file from another build, and keeps a record of where it looked. It reads no more
// of a file than its headers, ID and checksum.
package locate

import (
	"cmp"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/cache"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// ErrAbsent reports that there is no file in a place.
var ErrAbsent = errors.New("not there")

// Finder knows the places to look in. The zero Finder and a nil one look in
// the system's, and ask no server. It is safe for concurrent use.
type Finder struct {
	// DebugDirs are trees laid out like /usr/lib/debug, which is the default.
	DebugDirs []string
	// Folders hold binaries, debug files and Breakpad files in any layout.
	Folders []*Folder
	// Sysroot stands for the root of the machine that the binaries ran on.
	Sysroot    string
	SourceMap  []Remap
	SymbolPath SymbolPath
	Cache      *cache.Cache // for what a store holds compressed; may be nil
	Servers    *Servers     // nil to stay off the network
	// Live says that a program is being sampled, so that unwinding must do with what is AtHand.
	Live bool
	// NoBreakpad leaves Breakpad files out, for a caller that is to write one.
	NoBreakpad bool

	cachedOnly bool
	debugPaths []string // see For
}

// AtHand returns a Finder that never waits for the network. It does find earlier downloads.
func (f *Finder) AtHand() *Finder {
	local := *f.orZero()
	local.cachedOnly = true
	return &local
}

// For returns a Finder that also looks for debug files where a Build says that its own is.
func (f *Finder) For(b Build) *Finder {
	own := *f.orZero()
	if b.DebugPath != b.Path {
		own.debugPaths = existing(own.onThisMachine(b.DebugPath))
	}
	return &own
}

// HasServers reports whether a search may wait for the network.
func (f *Finder) HasServers() bool { return f != nil && f.Servers != nil && !f.cachedOnly }

// Places lists the folders and servers that are searched for binaries of a kind, for a message.
func (f *Finder) Places(kind object.Kind) string {
	f = f.orZero()
	var places []string
	if kind == object.ELF {
		places = slices.Clone(f.debugDirs())
	}
	for _, folder := range f.Folders {
		places = append(places, folder.Path)
	}
	for _, store := range f.SymbolPath {
		if kind == object.PE {
			places = append(places, store.String())
		}
	}
	if f.Servers != nil {
		servers := f.Servers.breakpad
		if kind == object.ELF {
			servers = slices.Concat(f.Servers.debuginfod, servers)
		}
		for _, server := range servers {
			places = append(places, server.address(""))
		}
	}
	return strings.Join(unique(places), ", ")
}

func (f *Finder) orZero() *Finder {
	if f == nil {
		return &Finder{}
	}
	return f
}

// Attempt is one place that was tried.
type Attempt struct {
	Path string // or a URL, without its credentials
	Err  error  // nil if the file was taken, ErrAbsent if there is none, or why it was refused
}

// Refused reports whether there was a file that could not be used, or a server that failed.
func (a Attempt) Refused() bool { return a.Err != nil && !errors.Is(a.Err, ErrAbsent) }

// Remote reports whether the place is a server.
func (a Attempt) Remote() bool {
	return strings.HasPrefix(a.Path, "http://") || strings.HasPrefix(a.Path, "https://")
}

// Search is the outcome of looking for a file.
type Search struct {
	File     *object.File // nil if none was found; the caller closes it
	Attempts []Attempt
}

// try takes the first of paths that meets c, unless the search has succeeded already.
func (s *Search) try(paths []string, c criterion) { s.tryWith(paths, c.open) }

func (s *Search) tryWith(paths []string, open func(path string) (*object.File, error)) {
	for _, path := range paths {
		if s.File != nil {
			return
		}
		if slices.ContainsFunc(s.Attempts, func(a Attempt) bool { return a.Path == path }) {
			continue
		}
		var err error
		s.File, err = open(path)
		s.Attempts = append(s.Attempts, Attempt{path, err})
	}
}

// download goes on with a search on servers.
func (f *Finder) download(search *Search, r request, c criterion) {
	r.check = c.checkDownload
	path, attempts := f.Servers.fetch(r, !f.cachedOnly)
	if path != "" {
		search.File, attempts[len(attempts)-1].Err = c.open(path)
	}
	search.Attempts = append(search.Attempts, attempts...)
}

// DebugFile looks for the separate debug file, dSYM or PDB of a binary, whose ID is id.
// The binary need not be at its Path any longer. Run it under object.Guard.
func (f *Finder) DebugFile(binary *object.File, id object.ID) (search Search) {
	f = f.orZero()
	w := wantedFor(binary, id)
	c := criterion{id, w.check}
	try := func(paths []string) {
		search.try(slices.DeleteFunc(paths, func(path string) bool { return sameFile(path, binary.Path) }), c)
	}
	try(append(f.places(w), f.debugPaths...))
	for _, folder := range f.Folders {
		if search.File == nil {
			try(folder.places(id, w.names()))
		}
	}
	if w.pdb != "" {
		f.fromStores(&search, BaseName(w.pdb), id.Debug, c)
	}
	if binary.Kind != object.ELF {
		return search
	}
	if search.File == nil && f.HasServers() && f.Servers.debuginfod != nil && f.Servers.breakpad != nil {
		go f.Breakpad(filepath.Base(binary.Path), id.Debug) // so that a slow debuginfod does not hold it up
	}
	f.fromDebuginfod(&search, debuginfo, c)
	return search
}

// ByBuildID looks for a file with debug information by its build ID alone: at paths, and then everywhere.
func (f *Finder) ByBuildID(buildID []byte, paths ...string) (search Search) {
	f = f.orZero()
	id := object.IDFromBuildID(buildID)
	check := criterion{id, func(file *object.File) error {
		if err := checkID(file, id); err != nil {
			return err
		}
		if !file.HasDebugInfo() && file.Section(".debug_str") == nil { // dwz may have moved only strings
			return errStripped
		}
		return nil
	}}
	var names []string
	for _, path := range paths {
		search.try(append([]string{path}, f.inSysroot(path)...), check)
		names = append(names, filepath.Base(path))
	}
	search.try(f.places(wanted{id: id}), check)
	for _, folder := range f.Folders {
		if search.File == nil {
			search.try(folder.places(id, names), check)
		}
	}
	f.fromDebuginfod(&search, debuginfo, check)
	return search
}

// Binary looks for the code of a module, to unwind through it, in the folders and on debuginfod.
func (f *Finder) Binary(name string, buildID []byte) (search Search) {
	f = f.orZero()
	id := object.IDFromBuildID(buildID)
	check := criterion{id, func(file *object.File) error { return cmp.Or(checkCode(file), checkID(file, id)) }}
	for _, folder := range f.Folders {
		search.try(folder.places(id, []string{name}), check)
	}
	f.fromDebuginfod(&search, executable, check)
	return search
}

// Candidates lists the files that may be the .dwo or .dwp file of that name or path. The caller checks their IDs.
func (f *Finder) Candidates(name string) []string {
	f = f.orZero()
	paths := f.inSysroot(name)
	if moved := f.remap(name); moved != "" && moved != name {
		paths = append(paths, moved)
	}
	if filepath.IsAbs(name) {
		for _, root := range f.debugDirs() {
			paths = append(paths, under(root, name))
		}
	}
	for _, folder := range f.Folders {
		paths = append(paths, folder.places(object.ID{}, []string{filepath.Base(name)})...)
	}
	return slices.DeleteFunc(unique(paths), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	})
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// buildIDPrefix returns as much of the build ID as id tells: all of it, or its first 16 bytes.
func buildIDPrefix(id object.ID) string {
	if id.Code != "" || len(id.Debug) < object.GUIDDigits {
		return id.Code
	}
	guid, _ := hex.DecodeString(id.Debug[:object.GUIDDigits])
	swapped, _ := hex.DecodeString(object.IDFromBuildID(guid).Debug[:object.GUIDDigits]) // the swap undoes itself
	return hex.EncodeToString(swapped)
}
