package object

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// ErrArchive reports a zip archive, such as an APK, where a binary should be. It is also an ErrUnknownFormat.
var ErrArchive = fmt.Errorf("a zip archive, %w", ErrUnknownFormat)

// Android's loader and tools put this between an archive's path and a member's name.
const memberSeparator = "!/"

// Member is a file that a zip archive stores as it is, so that a loader can map it from there.
type Member struct {
	Name   string
	Offset addr.Offset
	Size   uint64
}

// Holds reports whether an offset in the archive lies in the member.
func (m Member) Holds(offset addr.Offset) bool { return uint64(offset-m.Offset) < m.Size }

// Path returns what Open calls the member.
func (m Member) Path(archive string) string { return archive + memberSeparator + m.Name }

// InArchive reports whether a path has the form of a member's.
func InArchive(path string) bool { return strings.Contains(filepath.ToSlash(path), memberSeparator) }

func isZip(data []byte) bool { return bytes.HasPrefix(data, []byte("PK\x03\x04")) }

func readArchive(path string, file *os.File) ([]*zip.File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is extracted
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, entry := range archive.File {
		entry.CompressedSize64 = min(entry.CompressedSize64, uint64(info.Size())) // it bounds what a member may inflate to
	}
	return archive.File, nil
}

func storedMember(entry *zip.File) (Member, bool) {
	if entry.Method != zip.Store {
		return Member{}, false
	}
	offset, err := entry.DataOffset()
	return Member{entry.Name, addr.Offset(offset), entry.CompressedSize64}, err == nil
}

func (m Member) open(archive string, file *os.File, want Want) (*File, error) {
	f, err := mapPart(m.Path(archive), file, uint64(m.Offset), m.Size, want)
	if err == nil {
		f.Member = m
	}
	return f, err
}

// MapMember parses the binary that holds an offset of an open archive called path. The result outlives file.
func MapMember(path string, file *os.File, offset addr.Offset) (*File, error) {
	entries, err := readArchive(path, file)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if m, ok := storedMember(entry); ok && m.Holds(offset) {
			return m.open(path, file, Want{})
		}
	}
	return nil, fmt.Errorf("%s stores no library at offset %#x", path, uint64(offset))
}

func openMember(path string, want Want) (*File, error) {
	slashed := filepath.ToSlash(path)
	at := strings.LastIndex(slashed, memberSeparator)
	archive, name := path[:at], slashed[at+len(memberSeparator):]
	file, err := OpenRegular(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := readArchive(archive, file)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Name != name {
			continue
		}
		if m, ok := storedMember(entry); ok {
			return m.open(archive, file, want)
		}
		data, err := extract(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return parseSlice(path, data, want)
	}
	return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
}

func extract(entry *zip.File) ([]byte, error) {
	if err := checkInflatedSize(entry.UncompressedSize64, entry.CompressedSize64); err != nil {
		return nil, err
	}
	r, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return io.ReadAll(r) // which fails past the stated size
}
