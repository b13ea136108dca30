package object

import (
	"archive/zip"
	"bytes"
	"compress/zlib"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/skink-profiler/skink/internal/base/cache"
)

// sampleText compresses about as well as DWARF.
func sampleText(size int, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for len(text) < size {
		text = append(text, "0123456789abcdefghijklmnopqrstuvwxyz"[random.IntN(20):][:16]...)
	}
	return text[:size]
}

func compress(how Compression, text []byte) []byte {
	if how == Zstd {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		return w.EncodeAll(text[len(text)/2:], w.EncodeAll(text[:len(text)/2], nil))
	}
	var out bytes.Buffer
	w, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed)
	_, _ = w.Write(text)
	_ = w.Close()
	return out.Bytes()
}

// packedSection makes a section of a file that is large enough for the cache.
func packedSection(t testing.TB, how Compression, stored []byte, size int) *Section {
	f := &File{}
	f.format = &elfFile{File: f}
	f.Sections = []*Section{
		{Name: ".debug_info", Size: uint64(size), HasContent: true, Compression: how, file: f, stored: stored},
		{Size: minCachedFile, Compression: how},
	}
	t.Cleanup(func() { f.Close() })
	return f.Sections[0]
}

func TestSectionMustHaveItsStatedSize(t *testing.T) {
	text := sampleText(5000, 1)
	for _, how := range []Compression{Zlib, Zstd} {
		stored := compress(how, text)
		if got, err := packedSection(t, how, stored, len(text)).Data(); !bytes.Equal(got, text) {
			t.Errorf("method %d: %d bytes, %v", how, len(got), err)
		}
		for _, size := range []int{0, 100, len(text) - 1, len(text) + 1, 1 << 30} {
			if got, err := packedSection(t, how, stored, size).Data(); got != nil || err == nil || !strings.Contains(err.Error(), "stated") {
				t.Errorf("method %d, stated as %d: %d bytes, %v", how, size, len(got), err)
			}
		}
	}
}

func TestSectionsGoThroughTheCache(t *testing.T) {
	c := cache.New(t.TempDir(), 1<<30)
	UseCache(c)
	defer UseCache(nil)
	read := func(how Compression, text []byte, wantCached bool) {
		t.Helper()
		s := packedSection(t, how, compress(how, text), len(text))
		if got, err := s.Data(); !bytes.Equal(got, text) || (s.unmap != nil) != wantCached {
			t.Fatalf("method %d: %d bytes, %v; want them from the cache: %v", how, len(got), err, wantCached)
		}
		s.file.Close()
		c.Finish(time.Hour)
	}
	text := sampleText(4*minCachedSection, 1)
	for _, how := range []Compression{Zlib, Zstd} {
		read(how, text, false)
		read(how, text, true)
	}
	read(Zlib, sampleText(len(text), 2), false) // the same ID, name and size

	entries, _ := filepath.Glob(filepath.Join(c.Folder(), "*", strings.Repeat("?", 32)))
	for _, entry := range entries {
		if err := os.WriteFile(entry, make([]byte, len(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	read(Zlib, text, false)
	read(Zlib, text, true)

	// What fails only at its checksum has been written out by then.
	stored := compress(Zlib, text)
	stored[len(stored)-1]++
	for range 2 {
		if _, err := packedSection(t, Zlib, stored, len(text)).Data(); err == nil {
			t.Error("a corrupt section was read")
		}
		c.Finish(time.Hour)
	}
}

func packXZ(t testing.TB, text []byte) []byte {
	var out bytes.Buffer
	w, err := xz.WriterConfig{BlockSize: 150, DictCap: 4096}.NewWriter(&out)
	if err == nil {
		_, err = w.Write(text)
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestDamagedXZIsNeverMisread(t *testing.T) {
	text := sampleText(400, 1)
	sound := packXZ(t, text)
	if got, err := unxz(sound); !bytes.Equal(got, text) {
		t.Fatalf("%d bytes, %v", len(got), err)
	}
	for at := range sound {
		for _, damaged := range [][]byte{sound[:at], slices.Concat(sound[:at], []byte{^sound[at]}, sound[at+1:])} {
			if got, err := unxz(damaged); err == nil && !bytes.Equal(got, text) {
				t.Errorf("damage at %d gives other content", at)
			}
		}
	}
}

func FuzzUnxz(f *testing.F) {
	f.Add(packXZ(f, sampleText(400, 1)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if data, _ := unxz(stream); len(data) > maxRatio*len(stream) {
			t.Errorf("%d bytes from %d", len(data), len(stream))
		}
	})
}

func TestArchiveErrors(t *testing.T) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	_, err := w.CreateHeader(&zip.FileHeader{Name: "empty.so"})
	path := filepath.Join(t.TempDir(), "app.apk")
	if err = errors.Join(err, w.Close(), os.WriteFile(path, out.Bytes(), 0o600), os.WriteFile(path+".cut", out.Bytes()[:40], 0o600)); err != nil {
		t.Fatal(err)
	}
	for suffix, want := range map[string]error{
		"": ErrArchive, "!/empty.so": ErrUnknownFormat, "!/absent.so": fs.ErrNotExist, "2!/empty.so": fs.ErrNotExist, ".cut!/empty.so": zip.ErrFormat,
	} {
		if _, err := Open(path + suffix); !errors.Is(err, want) || !strings.Contains(err.Error(), path) {
			t.Errorf("app.apk%s: %v; want %v", suffix, err, want)
		}
	}
}
