package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/object"
)

const (
	// A mapping shows later writes to its file, and a rebuild or a `cp` writes in place.
	// So files that are not the system's are copied, within these limits.
	maxCopiedFile = 32 << 20
	copyBudget    = 256 << 20
)

// Package managers replace files by renaming, which leaves a mapping alone.
var systemFolders = []string{"/usr/", "/lib", "/bin/", "/sbin/", "/nix/store/"}

// LiveLoader loads the files of running processes.
type LiveLoader struct {
	byBuildID map[buildKey]*object.File
	byVersion map[fileVersion]loadResult
	images    map[string]*object.File // read from memory, by path and debug ID
	shared    map[*object.File]sharedFile
	copied    int64
	ownVDSO   *object.File
}

type buildKey struct{ path, buildID string }

// fileVersion changes whenever a file's content may have.
type fileVersion struct {
	device, inode  uint64
	size, modified int64
}

type loadResult struct {
	file *object.File
	err  error
}

// sharedFile is a file that was mapped and not copied.
type sharedFile struct {
	path    string
	version fileVersion
}

// NewLiveLoader returns a loader that has loaded nothing.
func NewLiveLoader() *LiveLoader {
	return &LiveLoader{
		byBuildID: map[buildKey]*object.File{},
		byVersion: map[fileVersion]loadResult{},
		images:    map[string]*object.File{},
		shared:    map[*object.File]sharedFile{},
	}
}

// Load implements Loader.
func (l *LiveLoader) Load(m *event.Map) (*object.File, error) {
	if m.Path == vdsoPath {
		return l.vdso(m)
	}
	if !strings.HasPrefix(m.Path, "/") {
		return nil, nil
	}
	key := buildKey{m.Path, string(m.BuildID)}
	if file := l.byBuildID[key]; file != nil && l.Verify(file) == nil {
		return file, nil
	}
	file, err := l.search(m)
	switch {
	case err == nil && key.buildID != "":
		l.byBuildID[key] = file
	case errors.Is(err, object.ErrUnknownFormat) && m.Path != OriginalPath(m):
		return nil, nil // a JIT that maps its code twice, through a file with no name
	}
	return file, err
}

// search tries each way to the file, and at last the process's memory.
func (l *LiveLoader) search(m *event.Map) (*object.File, error) {
	var failure error
	for path := range routesTo(m) {
		file, err := l.open(path, m)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, errOtherFile) && (failure == nil || errors.Is(failure, os.ErrNotExist)) {
			failure = err
		}
	}
	file, err := l.image(m)
	switch {
	case err == nil || errors.Is(err, object.ErrUnknownFormat):
		return file, err
	case failure == nil || errors.Is(failure, os.ErrNotExist):
		return nil, fmt.Errorf("%s was deleted or replaced before skink could open it", OriginalPath(m))
	}
	return nil, failure
}

var errOtherFile = errors.New("not the mapped file")

func (l *LiveLoader) open(path string, m *event.Map) (*object.File, error) {
	version, err := versionOf(os.Stat(path))
	if err != nil {
		return nil, err
	}
	// Devices are not compared: overlayfs and btrfs report another one to stat.
	if len(m.BuildID) == 0 && version.inode != m.Inode {
		return nil, errOtherFile
	}
	result, seen := l.byVersion[version]
	if !seen {
		if result.file, result.err = l.read(path, OriginalPath(m), version); errors.Is(result.err, errOtherFile) {
			return nil, result.err
		}
		l.byVersion[version] = result
	}
	if result.err == nil && !hasID(result.file, m) {
		return nil, errOtherFile
	}
	return result.file, result.err
}

func (l *LiveLoader) read(path, name string, version fileVersion) (*object.File, error) {
	opened, err := object.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	if now, _ := versionOf(opened.Stat()); now != version {
		return nil, errOtherFile
	}
	isSystem := slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.HasPrefix(name, folder) })
	if isSystem || version.size > maxCopiedFile || l.copied+version.size > copyBudget {
		file, err := object.Map(name, opened)
		if err == nil && !isSystem {
			l.shared[file] = sharedFile{name, version}
		}
		return file, err
	}
	data := make([]byte, version.size)
	_, err = io.ReadFull(opened, data)
	if now, _ := versionOf(opened.Stat()); err != nil || now != version {
		return nil, errOtherFile
	}
	l.copied += version.size
	return object.Parse(name, data)
}

// Verify implements Loader.
func (l *LiveLoader) Verify(f *object.File) error {
	if was, ok := l.shared[f]; ok {
		now, err := versionOf(os.Stat(was.path))
		if err == nil && now != was.version && now.device == was.version.device && now.inode == was.version.inode {
			return fmt.Errorf("%s was overwritten during the recording", was.path)
		}
	}
	return nil
}

func hasID(file *object.File, m *event.Map) bool {
	return len(m.BuildID) == 0 || file.ID() == object.IDFromBuildID(m.BuildID)
}

func versionOf(info os.FileInfo, err error) (fileVersion, error) {
	if err != nil {
		return fileVersion{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fileVersion{stat.Dev, stat.Ino, info.Size(), info.ModTime().UnixNano()}, nil
}
