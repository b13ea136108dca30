package object

import (
	"fmt"
	"math"
	"sync"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/object/inflate"
)

const (
	// MaxInflatedSize bounds one section's size after decompression.
	MaxInflatedSize = 16 << 30
	// Deflate cannot shrink its input further than this (zlib's technical notes).
	maxDeflateRatio = 1032

	largeSection = 8 << 20
	evictionStep = 4 << 20
)

// Compression is how a section's content is stored.
type Compression uint8

// The ways to store a section.
const (
	Uncompressed Compression = iota
	Zlib
	UnknownCompression
)

// Section is a named part of a binary.
type Section struct {
	Name        string
	Addr        addr.File
	Size        uint64 // after decompression
	Executable  bool
	HasContent  bool // false for .bss, and for the code sections of a separate debug file
	Compression Compression

	stored []byte
	mapped bool // stored is part of a mapped file
	once   sync.Once
	data   []byte
	err    error
}

// Data returns the section's content, inflating it on first use. A nil section has none.
func (s *Section) Data() ([]byte, error) {
	if s == nil {
		return nil, nil
	}
	s.once.Do(func() {
		if s.data, s.err = s.load(); s.err != nil {
			s.data, s.err = nil, fmt.Errorf("section %s: %w", s.Name, s.err)
		}
	})
	return s.data, s.err
}

func (s *Section) load() ([]byte, error) {
	switch {
	case !s.HasContent:
		return nil, nil
	case s.Compression == Zlib:
		return s.inflate()
	case s.Compression != Uncompressed:
		return nil, fmt.Errorf("compressed in an unknown way")
	case uint64(len(s.stored)) < s.Size:
		return nil, fmt.Errorf("the file holds %d of its %d bytes", len(s.stored), s.Size)
	}
	return s.stored, nil
}

func (s *Section) inflate() ([]byte, error) {
	if s.Size > uint64(len(s.stored))*maxDeflateRatio {
		return nil, fmt.Errorf("%d compressed bytes cannot hold the stated %d", len(s.stored), s.Size)
	}
	if limit := min(MaxInflatedSize, uint64(math.MaxInt)); s.Size > limit {
		return nil, fmt.Errorf("its %d bytes are over the limit of %d", s.Size, limit)
	}
	data := make([]byte, s.Size)
	if len(data) >= largeSection {
		preferHugePages(data)
	}
	// The compressed bytes are read once, and would add half again to the memory in use.
	evicted := 0
	consumed := func(n int) {
		if s.mapped && n-evicted >= evictionStep {
			evict(s.stored[evicted:n])
			evicted = n
		}
	}
	var err error
	// Sections are inflated side by side, on goroutines that no caller's Guard covers.
	if fault := Guard(func() { err = inflate.Zlib(data, s.stored, consumed) }); fault != nil {
		return nil, fault
	}
	return data, err
}
