package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/pipeline/record"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/journal"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

const journalSuffix = ".journal"

// loadProfile reads a stored profile, or the journal that a killed recorder left.
func loadProfile(path string) (*profile.Profile, error) {
	in, err := openInput(path)
	if err != nil {
		return format.Load(path) // which explains it
	}
	defer in.file.Close()
	var p *profile.Profile
	if head, _ := in.Peek(64); !journal.Is(head) {
		p, err = format.Read(in.Reader, in.whole)
	} else if p, err = readJournal(in); err == nil {
		p = record.Symbolicate(p, loader.DiskOptions{}, &locate.Finder{}, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", inputName(path), err)
	}
	return p, nil
}

func readJournal(r io.Reader) (*profile.Profile, error) {
	p, err := journal.Read(r)
	if err != nil {
		return nil, fmt.Errorf("%w; record again", err)
	}
	return p, nil
}

// journalHint tells of a journal beside a profile, or returns "". Nothing else can, since a recorder that is killed says nothing.
func journalHint(profilePath string) string {
	path := profilePath + journalSuffix
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return fmt.Sprintf("%s is from a recording that still runs or was killed; recover it with: skink import %[1]s", path)
}
