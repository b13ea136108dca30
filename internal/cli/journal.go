package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/journal"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/object"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/symbolicate"
)

const journalSuffix = ".journal"

// loadProfile reads a stored profile, or the journal that a killed recorder left.
func loadProfile(path string) (*profile.Profile, error) {
	file, err := object.OpenRegular(path)
	if err != nil {
		return format.Load(path) // which reads pipes, and explains the rest
	}
	defer file.Close()
	r := bufio.NewReader(file)
	if head, _ := r.Peek(r.Size()); !journal.Is(head) {
		return format.Load(path)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	p, err := journal.Read(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; record again", path, err)
	}
	return nameFromDisk(p), nil
}

// nameFromDisk names frames from the binaries that are still where they were, and still the same build.
func nameFromDisk(p *profile.Profile) *profile.Profile {
	var opened []*module.Module
	named := symbolicate.Profile(p, func(id profile.LibID) (*module.Module, error) {
		lib := p.Libs[id]
		if !filepath.IsAbs(lib.Path) || lib.DebugID == "" {
			return nil, errors.New("the recorder was killed before it could name these frames")
		}
		m, err := openModule(lib.Path)
		if err == nil {
			opened = append(opened, m)
		}
		return m, err
	}, nil)
	for _, m := range opened {
		m.Close()
	}
	return named
}
