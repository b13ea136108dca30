package object

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/skink-profiler/skink/internal/addr"
)

const (
	// MaxInflatedSize bounds one section's size after decompression.
	MaxInflatedSize = 16 << 30
	// Deflate cannot shrink its input further than this (zlib's technical notes).
	maxDeflateRatio = 1032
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
		return inflate(s.stored, s.Size)
	case s.Compression != Uncompressed:
		return nil, fmt.Errorf("compressed in an unknown way")
	case uint64(len(s.stored)) < s.Size:
		return nil, fmt.Errorf("the file holds %d of its %d bytes", len(s.stored), s.Size)
	}
	return s.stored, nil
}

func inflate(stored []byte, size uint64) ([]byte, error) {
	if size > MaxInflatedSize || size > uint64(len(stored))*maxDeflateRatio {
		return nil, fmt.Errorf("%d compressed bytes cannot hold the stated %d", len(stored), size)
	}
	r, err := zlib.NewReader(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return data, nil
}
