//go:build linux

package mounts

import (
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// anchors knows the mounts that Folders hold: the tops of other namespaces, such as a container's
// root. A file there need not be copied while the container runs, which may be for ever.
var anchors = anchorSet{folders: map[*Folder]mountID{}, waiting: map[*mapping]mountID{}}

type anchorSet struct {
	mu      sync.Mutex
	folders map[*Folder]mountID
	waiting map[*mapping]mountID
}

func (s *anchorSet) add(f *Folder) {
	mount := mountOf(f.anchor)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.folders[f] = mount
}

// remove moves the mappings off a mount that no Folder holds any more.
func (s *anchorSet) remove(f *Folder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mount, known := s.folders[f]
	if delete(s.folders, f); !known || s.holds(mount) || standing.Load() == nil {
		return
	}
	for m, on := range s.waiting {
		if on == mount {
			delete(s.waiting, m)
			go m.moveToCopy()
		}
	}
}

func (s *anchorSet) has(mount mountID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holds(mount)
}

func (s *anchorSet) holds(mount mountID) bool {
	return slices.Contains(slices.Collect(maps.Values(s.folders)), mount)
}

// postpone reports whether m can stay where it is until a Folder is closed.
func (s *anchorSet) postpone(m *mapping, mount mountID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.holds(mount)
	if held {
		s.waiting[m] = mount
	}
	return held
}

func (s *anchorSet) forget(m *mapping) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, m)
}

// namespaceOf opens the mount namespace that a file is in, or returns nil if no Folder holds that.
func (s *anchorSet) namespaceOf(file *os.File) *os.File {
	s.mu.Lock()
	folders := slices.Collect(maps.Keys(s.folders))
	s.mu.Unlock()
	path, mount := pathOf(file), mountOf(file)
	for _, f := range folders {
		if namespace := f.namespaceIfItHas(path, mount); namespace != nil {
			return namespace
		}
	}
	return nil
}

func (f *Folder) namespaceIfItHas(path string, mount mountID) *os.File {
	f.mu.RLock()
	defer f.mu.RUnlock()
	found, err := resolve(f.anchor, path)
	if err != nil {
		return nil
	}
	defer found.Close()
	if mountOf(found) != mount {
		return nil
	}
	return reopen(f.namespace, unix.O_RDONLY)
}
