package loader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skink-profiler/skink/internal/base/mounts"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
)

const (
	// A mapping shows later writes to its file, and a rebuild or a `cp` writes in place.
	// So files that are not the system's are copied, within these limits.
	maxCopiedFile = 32 << 20
	copyBudget    = 256 << 20
)

var systemFolders = []string{"/usr/", "/lib", "/bin/", "/sbin/", "/nix/store/"}

// isSystems reports whether a file is a package manager's. Those replace files by renaming, which leaves a mapping alone.
func isSystems(path string) bool {
	under := func(folder string) bool { return strings.HasPrefix(path, folder) }
	return slices.ContainsFunc(systemFolders, under) && !under("/usr/local/")
}

// Live loads the files of running processes.
type Live struct {
	Unpacked *Unpacked // may be nil

	byBuildID map[buildKey]*object.File
	byVersion map[readingKey]reading
	sightings map[mappedInode]sighting
	writes    writeWatcher
	archives  map[fileVersion]*archive
	images    map[string]*object.File // read from memory, by path and debug ID
	shared    sync.Map                // of *object.File to sharedFile; a snapshot verifies files while more are loaded
	foreign   map[*object.File]*root  // where a file was found, until its debug file has been looked for
	roots     roots
	ownRoot   *root                  // nil until a file needs it
	copies    map[*object.File]int64 // the sizes of those on the heap
	copied    int64                  // their sum
	ownVDSO   *object.File
}

type readingKey struct {
	version fileVersion
	// early is when the file was read, if it was so new that another write might have left its version the same. No later mapping finds such a reading.
	early time.Duration
}

// reading is what came of reading one version of a file.
type reading struct {
	loadResult
	generation generation
	watch      watch
}

// sharedFile is a file that was mapped and not copied.
type sharedFile struct {
	path    string
	version fileVersion
}

// NewLive returns a loader that has loaded nothing.
func NewLive() *Live {
	own, _ := rootIDOf(os.Getpid())
	return &Live{
		roots:     roots{own: own},
		byBuildID: map[buildKey]*object.File{},
		byVersion: map[readingKey]reading{},
		sightings: map[mappedInode]sighting{},
		archives:  map[fileVersion]*archive{},
		images:    map[string]*object.File{},
		copies:    map[*object.File]int64{},
		foreign:   map[*object.File]*root{},
	}
}

// Load implements space.Loader.
func (l *Live) Load(m *event.Map) (*object.File, error) {
	if m.Path == object.VDSO {
		return l.vdso(m)
	}
	if !strings.HasPrefix(m.Path, "/") {
		return nil, nil
	}
	// Even for a known file: the process may go on to start one that is gone before its mappings arrive.
	home, gone := l.roots.of(m.TID)
	key := buildKey{m.Path, string(m.BuildID)}
	if file := l.byBuildID[key]; file != nil && l.Verify(file) == nil {
		return file, nil
	}
	file, err := l.search(m, home, gone != nil)
	switch {
	case err == nil && key.buildID != "":
		l.byBuildID[key] = file
	case errors.Is(err, object.ErrUnknownFormat) && m.Path != space.OriginalPath(m):
		return nil, nil // a JIT that maps its code twice, through a file with no name
	}
	return file, err
}

// search tries each way to the file, then what is held of it, and at last the process's memory.
func (l *Live) search(m *event.Map, home *root, gone bool) (*object.File, error) {
	var failure error
	for route := range l.roots.routesTo(m, home, gone) {
		file, err := l.follow(route, m)
		if err == nil {
			if where := cmp.Or(route.root, home); where != nil {
				l.foreign[file] = where
			}
			return file, nil
		}
		if !errors.Is(err, errOtherFile) && (failure == nil || errors.Is(failure, os.ErrNotExist)) {
			failure = err
		}
	}
	if file := l.unpackedFile(m); file != nil {
		return file, nil
	}
	if file := l.sightedFile(m); file != nil {
		return file, nil
	}
	file, err := l.image(m)
	switch {
	case err == nil || errors.Is(err, object.ErrUnknownFormat):
		return file, err
	case failure == nil || errors.Is(failure, os.ErrNotExist):
		return nil, fmt.Errorf("%s was deleted or replaced before skink could open it", space.OriginalPath(m))
	}
	return nil, failure
}

func (l *Live) unpackedFile(m *event.Map) *object.File {
	handle := l.Unpacked.find(m)
	if handle == nil {
		return nil
	}
	defer handle.Close()
	name := mounts.Name(handle)
	lastPath, _ := os.Readlink(name)
	file, _ := l.open(name, m, route{held: true, doubtful: strings.TrimSuffix(lastPath, " (deleted)") != space.OriginalPath(m)})
	return file
}

var errOtherFile = errors.New("not the mapped file")

func (l *Live) follow(r route, m *event.Map) (file *object.File, err error) {
	if r.root == nil {
		return l.open(r.path, m, r)
	}
	missing := r.root.visit(r.path, func(name string) { file, err = l.open(name, m, r) })
	return file, cmp.Or(missing, err)
}

// Root implements space.Rooted.
func (l *Live) Root(file *object.File) locate.Opener {
	root := l.foreign[file]
	if root == nil {
		return nil
	}
	delete(l.foreign, file)
	return func(path string) (file *object.File, err error) {
		missing := root.visit(path, func(name string) {
			var opened *os.File
			if opened, err = object.OpenRegular(name); err == nil {
				file, err = object.Map(path, opened)
				opened.Close()
			}
		})
		return file, cmp.Or(missing, err)
	}
}

func (l *Live) open(path string, m *event.Map, r route) (*object.File, error) {
	now := event.Now()
	version, err := versionOf(os.Stat(path))
	if err != nil {
		return nil, err
	}
	if len(m.BuildID) == 0 && !l.mayBeMapped(version, r, m) {
		return nil, errOtherFile
	}
	key := readingKey{version: version}
	if mayBeAfter(version.changed, now) {
		key.early = now
	}
	result, seen := l.byVersion[key]
	if !seen || result.generation.contradicts(m) {
		if result = l.read(path, m, version); errors.Is(result.err, errOtherFile) {
			return nil, result.err
		}
		l.byVersion[key] = result
	}
	if errors.Is(result.err, object.ErrArchive) {
		result.file, result.err = l.member(path, m, version)
	}
	if result.err == nil && (checkBuildID(result.file, m) != nil || len(m.BuildID) == 0 && !wasMapped(version, r, m)) {
		return nil, errOtherFile
	}
	if result.err == nil && !isAfter(version.changed, m) {
		l.sightings[inodeOf(m)] = sighting{result.file, version, now, result.watch}
	}
	return result.file, result.err
}

func (l *Live) read(path string, m *event.Map, version fileVersion) (r reading) {
	opened, err := object.OpenRegular(path)
	if r.err = err; err != nil {
		return r
	}
	defer opened.Close()
	if r.generation = generationOf(opened); r.generation.contradicts(m) {
		r.err = errOtherFile
		return r
	}
	if m.Generation != 0 { // or a later file with its number would pass for it
		r.watch = l.writes.add(opened)
	}
	if r.file, r.err = l.copyOrMap(opened, space.OriginalPath(m), version); r.err != nil {
		l.writes.remove(r.watch)
	}
	return r
}

func (l *Live) copyOrMap(opened *os.File, name string, version fileVersion) (file *object.File, err error) {
	if now, _ := versionOf(opened.Stat()); !now.sameButForCtime(version) {
		return nil, errOtherFile
	}
	if !mounts.Stands(opened) { // its debug file may be unmounted with it, and so cannot wait either
		defer func() { l.foundInOwnRoot(file) }()
	}
	isSystem := isSystems(name)
	if isSystem || version.size > maxCopiedFile || l.copied+version.size > copyBudget {
		file, err := object.Map(name, opened)
		if err == nil && !isSystem {
			l.shared.Store(file, sharedFile{name, version})
		}
		return file, err
	}
	data := make([]byte, version.size)
	_, err = io.ReadFull(opened, data)
	if now, _ := versionOf(opened.Stat()); err != nil || !now.sameButForCtime(version) {
		return nil, errOtherFile
	}
	file, err = object.Parse(name, data)
	if err == nil {
		file.Written = time.Unix(0, version.modified)
		l.noteCopy(file, version.size)
	}
	return file, err
}

func (l *Live) foundInOwnRoot(file *object.File) {
	if l.ownRoot == nil {
		l.ownRoot, _ = holdRoot(l.roots.own, os.Getpid())
	}
	if file != nil && l.ownRoot != nil {
		l.foreign[file] = l.ownRoot
	}
}

// Verify implements space.Loader.
func (l *Live) Verify(f *object.File) error {
	if entry, ok := l.shared.Load(f); ok {
		was := entry.(sharedFile)
		now, err := versionOf(os.Stat(was.path))
		if err == nil && !now.sameButForCtime(was.version) && now.device == was.version.device && now.inode == was.version.inode {
			return fmt.Errorf("%s was overwritten during the recording", was.path)
		}
	}
	return nil
}
