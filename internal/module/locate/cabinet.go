package locate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/skink-profiler/skink/internal/base/cache"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate/cab"
)

// tryCabinets is Search.try for compressed files.
func (f *Finder) tryCabinets(search *Search, paths []string, c criterion) {
	search.tryWith(paths, func(path string) (*object.File, error) { return f.openCabinet(path, c) })
}

// openCabinet unpacks into the cache, or into memory if there is none.
func (f *Finder) openCabinet(path string, c criterion) (*object.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, cause(path, err)
	}
	key := fmt.Sprintf("cabinet %d %d %s", info.Size(), info.ModTime().UnixNano(), path)
	kept, ok := f.Cache.Get(key)
	if !ok {
		kept, err = f.Cache.Put(key, func(w io.Writer) error { return extract(w, path) })
	}
	if err == nil {
		return c.open(kept)
	}
	if !errors.Is(err, cache.ErrUnavailable) && !errors.Is(err, cache.ErrTooLarge) {
		return nil, err
	}
	var content bytes.Buffer
	if err := extract(&content, path); err != nil {
		return nil, err
	}
	file, err := object.Parse(path, content.Bytes())
	if err != nil {
		return nil, cause(path, err)
	}
	return c.accept(file)
}

func extract(w io.Writer, path string) error {
	data, release, err := object.MapBytes(path)
	if err != nil {
		return cause(path, err)
	}
	return cmp.Or(object.Guarded(func() error { return cab.Extract(w, data) }), release())
}

// unpackDownload replaces a temporary file with its content, if it is a cabinet. Its name does not tell.
func unpackDownload(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	var head [4]byte
	_, _ = io.ReadFull(file, head[:])
	if file.Close(); !cab.Is(head[:]) {
		return nil
	}
	if file, err = os.CreateTemp(filepath.Dir(path), downloadPattern); err != nil {
		return err
	}
	if err = cmp.Or(extract(file, path), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
