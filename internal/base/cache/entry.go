package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// An entry is its content, in a file that can be handed to any reader, and a
// seal beside it. The seal's time is that of the entry's last use.
const (
	nameLength = 32
	sealSuffix = ".seal"
	missSuffix = ".miss"
	tempSuffix = ".tmp"
)

// Get returns the path of an entry that is whole. Open it soon: another process may evict it.
func (c *Cache) Get(key string) (path string, ok bool) {
	file, ok := c.Open(key)
	if !ok {
		return "", false
	}
	file.Close()
	return file.Name(), true
}

// Open is Get for a caller that can use the very file that was checked. Its content never changes.
func (c *Cache) Open(key string) (*os.File, bool) {
	if c.check() != nil {
		return nil, false
	}
	path := c.path(key)
	seal, ok := readSeal(path + sealSuffix)
	if !ok {
		return nil, false
	}
	file, ok := openRegular(path)
	if !ok {
		return nil, false
	}
	if sum, err := checksumOf(file); err != nil || sum.seal(key) != seal {
		file.Close()
		c.Remove(key)
		return nil, false
	}
	now := time.Now()
	_ = os.Chtimes(path+sealSuffix, now, now) // a read-only cache still serves
	return file, true
}

func openRegular(path string) (*os.File, bool) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	file, err := os.Open(path)
	return file, err == nil
}

func readSeal(path string) (string, bool) {
	file, ok := openRegular(path)
	if !ok {
		return "", false
	}
	defer file.Close()
	const maxSize = 64
	seal, err := io.ReadAll(io.LimitReader(file, maxSize))
	return string(seal), err == nil
}

// Put stores what write writes, unless it fails, and returns the entry's path.
func (c *Cache) Put(key string, write func(io.Writer) error) (path string, err error) {
	if err := c.prepare(); err != nil {
		return "", fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	path, sum := c.path(key), new(checksum)
	err = c.replace(path, func(w io.Writer) error { return write(&entryWriter{w, sum, c.quota}) })
	if err == nil {
		err = c.replace(path+sealSuffix, func(w io.Writer) error {
			_, err := io.WriteString(w, sum.seal(key))
			return err
		})
	}
	if err != nil {
		return "", err
	}
	_ = os.Remove(path + missSuffix)
	c.trim(filepath.Base(path))
	return path, nil
}

// ErrTooLarge reports an entry that would not fit even in an empty cache.
var ErrTooLarge = errors.New("it is larger than the cache; raise SKINK_CACHE_SIZE")

type entryWriter struct {
	file  io.Writer
	sum   *checksum
	quota int64
}

func (w *entryWriter) Write(p []byte) (written int, err error) {
	if w.sum.size+int64(len(p)) > w.quota {
		return 0, ErrTooLarge
	}
	// A process cannot exit in the middle of one write.
	const step = 1 << 20
	for written < len(p) && err == nil {
		var n int
		n, err = w.file.Write(p[written:min(len(p), written+step)])
		w.sum.add(p[written : written+n])
		written += n
	}
	return written, err
}

// replace never changes a file in place, since other processes may have mapped it.
func (c *Cache) replace(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(c.dir, filepath.Base(path)+".*"+tempSuffix)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	c.unfinished.Store(file.Name(), nil)
	defer c.unfinished.Delete(file.Name())
	if err = cmp.Or(write(file), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// PutLater is Put in the background, for what may as well be lost. See Finish.
func (c *Cache) PutLater(key string, write func(io.Writer) error) {
	if c != nil {
		c.background.Go(func() { _, _ = c.Put(key, write) })
	}
}

// Finish gives PutLater some time before the program ends, and removes what is still unfinished then.
func (c *Cache) Finish(patience time.Duration) {
	if c == nil {
		return
	}
	done := make(chan struct{})
	go func() {
		c.background.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
	for path := range c.unfinished.Range {
		_ = os.Remove(path.(string))
	}
}

// Remove drops an entry.
func (c *Cache) Remove(key string) {
	if c.check() == nil {
		_ = os.Remove(c.path(key) + sealSuffix)
		_ = os.Remove(c.path(key))
	}
}

// NoteMiss remembers that what key stands for could not be had just now.
func (c *Cache) NoteMiss(key string) {
	if c.prepare() == nil && c.replace(c.path(key)+missSuffix, func(io.Writer) error { return nil }) == nil {
		c.trim("")
	}
}

// Missed reports whether a miss was noted at most maxAge ago, and nothing stored since.
func (c *Cache) Missed(key string, maxAge time.Duration) bool {
	if c.check() != nil {
		return false
	}
	info, err := os.Lstat(c.path(key) + missSuffix)
	return err == nil && time.Since(info.ModTime()).Abs() < maxAge
}
